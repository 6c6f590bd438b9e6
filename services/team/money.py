"""Deals' values, which are whole hundredths of the workspace's currency."""

from decimal import Decimal

from repasse.v1.workspace_pb2 import FIELD_TYPE_NUMBER, ContactField

from .fields import spelling_of

MAX_CENTS = 10**13

_NUMBER = ContactField(type=FIELD_TYPE_NUMBER)


def cents_in(typed: str) -> int:
    """Raises ValueError, whose words follow the value's name."""
    # With a currency before it, `1.500` has one reading.
    text = f"${typed}" if typed[:1].isdigit() else typed
    if "%" in text or not 0 <= (cents := round(Decimal(spelling_of(_NUMBER, text, "")) * 100)) <= MAX_CENTS:
        raise ValueError(f"must be an amount from 0 to {MAX_CENTS // 100:,}")
    return cents


def amount_of(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)
