"""From the router to the contact: `outbox.py` takes a delivery, and `sender.py` sends it."""
