"""Loopback ports for servers that must know theirs before they start."""

import random
import socket

_RESERVED = []


def free_port():
    """One below the range that the kernel hands out, so that no outgoing connection takes it meanwhile.

    The UDP port of the same number stays bound, which keeps this and every other test process from choosing it again.
    """
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        marker = socket.socket(type=socket.SOCK_DGRAM)
        with socket.socket() as probe:
            try:
                marker.bind(("127.0.0.1", port))
                probe.bind(("127.0.0.1", port))
            except OSError:
                marker.close()
                continue
        _RESERVED.append(marker)
        # The oldest has long been in use, and a process may hold only so many files.
        if len(_RESERVED) > 100:
            _RESERVED.pop(0).close()
        return port
