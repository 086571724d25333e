"""After the shift: adapting a model to new rows."""
