"""Predict people's choices under distribution shift, with the objective that their causal graph implies."""

__version__ = "0.1.0"
