"""Reading and writing graph files, and other libraries' graphs."""

from graphreg.graph.formats.graph_files import GraphSource, dump_graph, load_graph, load_graphs, parse_graph, save_graph
from graphreg.graph.formats.networkx_graphs import from_networkx, to_networkx
