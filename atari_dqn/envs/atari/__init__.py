"""Atari games: the emulator, its ROMs and snapshots, and games under a user's wrappers."""
