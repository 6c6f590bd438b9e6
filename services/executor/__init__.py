"""The executor service: one agent's model-and-tool loop."""
