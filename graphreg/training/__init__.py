"""Fitting a model to the objective that its graphs imply. Start at `fit.py`."""
