"""The router's tables and the statements on them."""
