"""Reading and writing graph files."""

from graphreg.formats.graph_files import GraphSource, dump_graph, load_graph, load_graphs, parse_graph, save_graph

__all__ = ["GraphSource", "dump_graph", "load_graph", "load_graphs", "parse_graph", "save_graph"]
