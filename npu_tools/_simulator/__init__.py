"""The boundary between Python and the simulator."""
