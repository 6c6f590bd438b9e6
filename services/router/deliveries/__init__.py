"""The outbox: replies and notices, until a backend or the channels service reports on them."""
