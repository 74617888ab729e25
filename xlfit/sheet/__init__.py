"""Worksheet functions: cells to arrays, and results to grids."""
