"""Scenarios for several processes, and faults in mid-run."""
