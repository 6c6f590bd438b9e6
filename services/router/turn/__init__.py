"""Turns, from their claim to their release. Start at `worker.py`."""
