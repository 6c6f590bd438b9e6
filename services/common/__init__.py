"""Keeps a released import working. Nothing in Repasse uses it."""
