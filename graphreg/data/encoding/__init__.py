"""How each kind of column becomes numbers."""

from graphreg.data.encoding.features import FeatureEncoding
from graphreg.data.encoding.labels import LabelEncoding
from graphreg.data.encoding.layout import Layout
