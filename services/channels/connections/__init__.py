"""Each connection as the service uses it: its secrets, its health and its contacts."""
