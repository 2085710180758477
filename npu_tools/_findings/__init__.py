"""What a run learns, how that reaches the process that judges it, the verdict, and the outputs."""
