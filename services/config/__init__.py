"""The config service: what the team is."""
