"""Durable background work, which no reply waits for."""
