"""Scenarios for data whose layout is to be recognised."""
