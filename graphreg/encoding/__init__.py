"""A column's kind, and how each kind becomes numbers."""

from graphreg.encoding.features import FeatureEncoding
from graphreg.encoding.labels import LabelEncoding

__all__ = ["FeatureEncoding", "LabelEncoding"]
