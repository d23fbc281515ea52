"""The run folder, its checkpoints and its logs. See docs/format.md. Never imports TensorFlow."""
