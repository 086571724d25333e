"""Structural causal models: sampling them, checking claims on them, and proving claims of them all."""

from graphreg.scm.claims.proofs import Proof, prove
from graphreg.scm.files.yaml_scm import load_scm, save_scm
from graphreg.scm.mechanisms import Choice, Function, Table
from graphreg.scm.model import SCM
from graphreg.scm.random_models import random_scm
from graphreg.scm.verification.propositions import verify
from graphreg.scm.verification.report import Verification
from graphreg.scm.verification.subclasses import believer_from_skeptic

__all__ = [
    "SCM",
    "Choice",
    "Function",
    "Proof",
    "Table",
    "Verification",
    "believer_from_skeptic",
    "load_scm",
    "prove",
    "random_scm",
    "save_scm",
    "verify",
]
