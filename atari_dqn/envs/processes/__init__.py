"""The processes in which environments of either kind can run."""
