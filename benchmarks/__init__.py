"""Speed on the simulator, as ratios to a reference that runs in the same process or right beside it."""
