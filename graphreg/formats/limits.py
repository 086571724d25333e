"""Limits on a graph file, far above real use. Past one, the file is refused before it costs time or memory."""

MAX_BYTES = 2_000_000
MAX_NODES = 10_000
MAX_EDGES = 100_000
MAX_NESTING = 50
MAX_YAML_VALUES = 1_000_000  # counted with every alias expanded
