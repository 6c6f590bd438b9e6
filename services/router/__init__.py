"""The router service: who speaks next."""
