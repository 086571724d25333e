"""How each kind of column becomes numbers. A new one is a subclass of `ColumnEncoding` in a file of its own."""
