"""The model APIs, behind one interface."""
