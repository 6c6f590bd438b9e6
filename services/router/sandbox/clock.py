"""A sandbox conversation's own clock: the database's, plus the time that it has skipped.

The CRM dates moves and notes by the real clock. So each skip is kept, as its real time and the offset that it left.
"""

import json

_MAX_KEPT = 200


def offset(skips: str | None) -> int:
    """How far ahead the clock is. A conversation that started in the past has less than none."""
    return int(json.loads(skips)[-1][1]) if skips else 0


def shown_at(skips: str | None, real: int) -> int:
    """What the clock showed at a real time."""
    if not skips:
        return real
    kept: list[list[int]] = json.loads(skips)
    return real + next((ahead for since, ahead in reversed(kept) if since <= real), kept[0][1])


def starting(ahead: int) -> str:
    """A clock that has always been so far ahead."""
    return json.dumps([[0, ahead]])


def adding(skips: str | None, real: int, span: int) -> str:
    kept = json.loads(skips or starting(0))
    return json.dumps([*kept, [real, offset(skips) + span]][-_MAX_KEPT:])
