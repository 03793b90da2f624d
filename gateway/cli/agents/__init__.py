"""Connecting agents: for one run with `run`, or for good with `connect`."""
