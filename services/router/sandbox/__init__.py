"""Skipping time in a sandbox's conversation."""
