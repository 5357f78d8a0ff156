"""Counts and comparisons over the whole fleet."""
