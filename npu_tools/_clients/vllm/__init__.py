"""vLLM with its Ascend plugin, as a client of the simulator. Nothing here is imported unless that client is chosen."""
