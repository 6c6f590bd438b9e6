"""Ids that say what they name and sort by age, so that an index grows at its end."""

import secrets
import time


def new_id(kind: str) -> str:
    return f"{kind}_{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"
