"""Pictures of graphs that carry the reasoning behind their objectives."""

from graphreg.render.drawing.picture import Picture
from graphreg.render.drawing.views import VIEWS, draw, to_graphviz
