"""Fit sheets and templates, planned as data."""
