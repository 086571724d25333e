"""Learners that are trained by gradient steps."""
