"""Structural causal models: sampling them, and checking the claims of Feder et al. on them."""

from graphreg.scm.mechanisms import Choice, Function, Table
from graphreg.scm.model import SCM
from graphreg.scm.scm_files import load_scm, save_scm

__all__ = ["SCM", "Choice", "Function", "Table", "load_scm", "save_scm"]
