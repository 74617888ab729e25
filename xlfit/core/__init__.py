"""Numerics on numpy arrays, which know nothing of cells."""
