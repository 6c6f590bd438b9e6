"""The config service's tables, and the queries on each."""
