"""A graph proposed from a table: which columns' tie to the label is steady, and which shifts."""
