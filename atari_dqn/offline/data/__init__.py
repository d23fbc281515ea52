"""Logged data: reading it, putting it in order, and recording it."""
