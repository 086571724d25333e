"""Files and frames in, files out, and the binding of a graph's nodes to their columns."""

from graphreg.data.tables.binding import bind, bind_optional, expected_columns, find_column, find_columns
from graphreg.data.tables.categories import codes
from graphreg.data.tables.environments import environment_codes
from graphreg.data.tables.numeric import numbers
from graphreg.data.tables.options import Conventions, ReadOptions
from graphreg.data.tables.reading import as_table, open_source
from graphreg.data.tables.routing import Routing, make_routing, read_users, user_ids
from graphreg.data.tables.source import Source
from graphreg.data.tables.table import Table
from graphreg.data.tables.writing import write_table
