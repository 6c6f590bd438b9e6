"""What a team is, for every service: its defaults, names, stages, templates, schemas and models."""
