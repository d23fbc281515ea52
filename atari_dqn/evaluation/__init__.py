"""Scoring a policy, showing it play, and looking inside its network."""
