"""Scenarios for exports."""
