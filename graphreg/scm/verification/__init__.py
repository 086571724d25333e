"""Checking the claims of Feder et al. on an SCM: exactly where it can be enumerated, and otherwise by sampling."""
