"""A conversation: its state, its messages, and how it is found, merged and listed."""
