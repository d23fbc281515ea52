"""Typed, frozen, validated settings, and the presets and files that they come from."""
