"""Turns the chip profiles in csrc/sim/chips into tables for the simulator, and into JSON for the command line."""
