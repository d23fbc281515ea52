"""The loop, its observers, and the wiring of a run."""
