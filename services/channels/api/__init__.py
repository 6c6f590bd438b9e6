"""The HTTP port: webhooks, and each connection's health."""
