"""Plumbing with no product rule in it. It imports neither a service nor `team`."""
