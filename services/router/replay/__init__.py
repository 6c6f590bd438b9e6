"""Runs a past turn again, on another team or only for its prompts. Start at `rpcs.py`."""
