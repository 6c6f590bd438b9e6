"""Plumbing, and the rules that several services need. It imports no service."""
