"""Calls to the addresses that a workspace names."""
