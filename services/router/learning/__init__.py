"""Routing that learns from its own orchestrator. Start at `rules.py`.

A turn asks `predictors.py`, and `job.py` trains. The router loads numpy only once it has a classifier to ask.
"""
