"""Processes for work whose cost a user chooses, which are killed at a limit."""
