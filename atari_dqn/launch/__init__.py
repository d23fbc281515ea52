"""From a command to a run: its folder, its settings, its donor, and the parts that are built for it."""
