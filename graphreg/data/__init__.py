"""Tables in and out, each column's kind, and its encoding as numbers."""
