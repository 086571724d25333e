"""Pictures of graphs, HTML pages and text tables."""
