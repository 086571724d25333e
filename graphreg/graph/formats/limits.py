"""Limits on a graph file, far above real use. Past one, the file is refused before it costs time or memory."""

MAX_BYTES = 2_000_000
MAX_NODES = 10_000
MAX_EDGES = 100_000
MAX_NAME = 1_000  # characters, in the name of a graph, a node or a column
MAX_NESTING = 50
MAX_ATTRIBUTES = 200  # of one statement in DOT, with its defaults
# Aliases, groups and defaults let a short file say a great deal. Every ten characters of text count as a value too.
MAX_VALUES = 1_000_000

TOO_DEEP = f"the file nests over {MAX_NESTING} levels deep. Flatten it."
TOO_MANY_EDGES = f"the graph has over {MAX_EDGES:,} edges. Group columns into one node."
TOO_MANY_NODES = f"the graph has over {MAX_NODES:,} nodes. Group columns into one node."
