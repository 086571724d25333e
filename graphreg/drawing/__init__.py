"""Pictures of graphs that carry the reasoning behind their objectives."""

from graphreg.drawing.picture import Picture
from graphreg.drawing.views import VIEWS, draw, to_graphviz
