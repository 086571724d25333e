"""Causal graphs, the roles of their nodes, and d-separation."""

from graphreg.graph.causal_graph import CausalGraph, CycleError
from graphreg.graph.dag import Dag, Routes, Separator
from graphreg.graph.nodes import Node, Role, clean_name, default_role
from graphreg.graph.paths import GraphPath, Link, Separation
from graphreg.graph.unsure import Unsure
