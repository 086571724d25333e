"""A graph against data: checking it, assigning users to graphs, and evaluating the models that it gives."""
