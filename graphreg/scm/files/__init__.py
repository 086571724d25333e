"""SCMs to and from YAML, BIF and the objects of pgmpy."""
