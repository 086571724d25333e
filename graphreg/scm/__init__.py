"""Structural causal models: sampling them, and checking the claims of Feder et al. on them."""

from graphreg.scm.mechanisms import Choice, Function, Table
from graphreg.scm.model import SCM
from graphreg.scm.random_models import random_scm
from graphreg.scm.report import Verification
from graphreg.scm.scm_files import load_scm, save_scm
from graphreg.scm.subclasses import believer_from_skeptic
from graphreg.scm.verification import verify

__all__ = [
    "SCM",
    "Choice",
    "Function",
    "Table",
    "Verification",
    "believer_from_skeptic",
    "load_scm",
    "random_scm",
    "save_scm",
    "verify",
]
