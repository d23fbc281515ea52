"""Any Gymnasium environment: its id, its observations and its actions."""
