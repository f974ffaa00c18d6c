"""Scenarios for files that are too large."""
