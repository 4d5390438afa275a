"""Scoring protocols and their kernels."""
