"""The commands, the pytest plugin, and how a process of a run starts."""
