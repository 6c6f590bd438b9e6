"""The messages that the business starts: after a silence (`rules.py`), and at a set time (`schedule.py`)."""
