"""Batch transforms: functions of a batch and a generator that is keyed by the seed and the update."""
