"""How far a message has got, from the states of the deliveries that it was split into.

A message keeps those as digits. An acknowledgement writes nothing there: a part that is `WAITING` and no longer in
the outbox was sent.
"""

from collections.abc import Container

from repasse.v1.router_pb2 import DELIVERY_STATE_DELIVERED as DELIVERED
from repasse.v1.router_pb2 import DELIVERY_STATE_FAILED as FAILED
from repasse.v1.router_pb2 import DELIVERY_STATE_READ as READ
from repasse.v1.router_pb2 import DELIVERY_STATE_SENT as SENT
from repasse.v1.router_pb2 import DELIVERY_STATE_WAITING as WAITING
from repasse.v1.router_pb2 import DeliveryState

# A channel may fail a message that it took, but one that reached the contact has arrived.
_ORDER = WAITING, SENT, FAILED, DELIVERED, READ
_BY_DIGIT = {str(state): state for state in _ORDER}
REPORTED = _ORDER[1:]


def part_id(message_id: str, number: int) -> str:
    return f"{message_id}.{number}" if number else message_id


def part_of(delivery_id: str) -> tuple[str, int]:
    """The message's id, and which of its parts this is."""
    message_id, _, number = delivery_id.partition(".")
    return (message_id, int(number)) if number.isdecimal() and len(number) < 5 else (delivery_id, 0)


def all_in(state: DeliveryState.ValueType, count: int) -> str:
    return str(state) * count


def moved_on(parts: str, number: int, state: DeliveryState.ValueType) -> str:
    furthest = max(_BY_DIGIT[parts[number]], state, key=_ORDER.index)
    return f"{parts[:number]}{furthest}{parts[number + 1 :]}"


def advances(before: str, after: str, waited: Container[int]) -> list[tuple[int, DeliveryState.ValueType]]:
    """Each part that has got further, and how far. `waited` has the numbers of those that were in the outbox."""
    found = []
    for number, digit in enumerate(after):
        old = WAITING if number in waited else max(SENT, _BY_DIGIT[before[number : number + 1] or str(SENT)])
        if _ORDER.index(_BY_DIGIT[digit]) > _ORDER.index(old):
            found.append((number, _BY_DIGIT[digit]))
    return found


def has_failed(parts: str) -> bool:
    return str(FAILED) in parts


def unreported(message_id: str, parts: str) -> list[str]:
    return [part_id(message_id, number) for number, digit in enumerate(parts) if _BY_DIGIT[digit] == WAITING]


def overall(message_id: str, parts: str, in_outbox: Container[str]) -> DeliveryState.ValueType:
    """A message has failed if any part has, and has otherwise got as far as its slowest part."""
    if has_failed(parts):
        return FAILED
    if any(id_ in in_outbox for id_ in unreported(message_id, parts)):
        return WAITING
    return max(SENT, min(_BY_DIGIT[digit] for digit in parts))
