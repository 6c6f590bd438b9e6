"""Scenarios: short conversations, played through the real engine, with what must come of them."""
