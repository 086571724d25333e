"""Reading tables, binding a graph's nodes to their columns, and encoding those for a model."""

from graphreg.data.binding import bind, bind_optional, expected_columns, find_column, find_columns
from graphreg.data.categories import codes
from graphreg.data.features import FeatureEncoder
from graphreg.data.labels import LabelEncoder
from graphreg.data.numeric import numbers
from graphreg.data.options import ReadOptions
from graphreg.data.reading import as_table, open_source
from graphreg.data.routing import Routing, read_users, user_ids
from graphreg.data.source import Source
from graphreg.data.table import Table
from graphreg.data.writing import write_table

__all__ = [
    "FeatureEncoder",
    "LabelEncoder",
    "ReadOptions",
    "Routing",
    "Source",
    "Table",
    "as_table",
    "bind",
    "bind_optional",
    "codes",
    "expected_columns",
    "find_column",
    "find_columns",
    "numbers",
    "open_source",
    "read_users",
    "user_ids",
    "write_table",
]
