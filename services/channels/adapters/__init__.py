"""One adapter for each outside service, all of one shape."""
