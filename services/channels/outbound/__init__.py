"""From the router to the contact: `consumer.py` takes a delivery, and `sender.py` sends it."""
