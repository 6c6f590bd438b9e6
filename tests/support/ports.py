"""Loopback ports for servers that must know theirs before they start."""

import random
import socket


def free_port():
    """One below the range that the kernel hands out, so that no outgoing connection takes it meanwhile."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
