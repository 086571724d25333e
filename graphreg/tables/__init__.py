"""Files and frames in, files out, and the binding of a graph's nodes to their columns."""

from graphreg.tables.binding import bind, bind_optional, expected_columns, find_column, find_columns
from graphreg.tables.categories import codes
from graphreg.tables.environments import environment_codes
from graphreg.tables.numeric import numbers
from graphreg.tables.options import Conventions, ReadOptions
from graphreg.tables.reading import as_table, open_source
from graphreg.tables.routing import Routing, make_routing, read_users, user_ids
from graphreg.tables.source import Source
from graphreg.tables.table import Table
from graphreg.tables.writing import write_table
