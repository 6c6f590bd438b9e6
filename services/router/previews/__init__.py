"""Calls for builders that use a model and store nothing."""
