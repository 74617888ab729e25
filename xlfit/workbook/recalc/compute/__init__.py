"""Ordering the formulas, and computing them."""
