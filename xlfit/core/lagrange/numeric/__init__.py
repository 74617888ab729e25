"""Searching by Newton's method, where exact algebra does not reach."""
