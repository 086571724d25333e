"""A column's kind, how each kind becomes numbers, and the rows that result."""

from graphreg.encoding.cells import Cells
from graphreg.encoding.features import FeatureEncoding
from graphreg.encoding.labels import LabelEncoding
from graphreg.encoding.layout import Layout
from graphreg.encoding.rows import Rows
from graphreg.encoding.task import Task, average

__all__ = ["Cells", "FeatureEncoding", "LabelEncoding", "Layout", "Rows", "Task", "average"]
