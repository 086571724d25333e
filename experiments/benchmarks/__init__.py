"""Measurements of graphreg itself: its speed, its accuracy under shift, and the error rates of its checks."""
