"""Routing that learns from its own orchestrator. The router loads numpy only once it has a classifier to ask."""
