"""A package, so that its services stop with its last test."""
