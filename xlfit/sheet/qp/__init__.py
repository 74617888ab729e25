"""Cells to programmes, and their answers to tables."""
