"""Structural causal models: sampling them, and checking the claims of Feder et al. on them."""

from graphreg.scm.files.yaml_scm import load_scm, save_scm
from graphreg.scm.mechanisms import Choice, Function, Table
from graphreg.scm.model import SCM
from graphreg.scm.random_models import random_scm
from graphreg.scm.verification.claims import verify
from graphreg.scm.verification.report import Verification
from graphreg.scm.verification.subclasses import believer_from_skeptic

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
