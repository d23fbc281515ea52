"""Replay stores facts and samples transitions. Never imports TensorFlow."""
