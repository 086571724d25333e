"""A first graph for a table."""
