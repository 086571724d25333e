"""Watching new rows: what moved, whether it matters, and what to do."""
