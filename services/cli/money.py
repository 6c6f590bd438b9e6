"""Amounts of money, as people type and read them."""

import re
from decimal import Decimal

import typer

from repasse.v1.workspace_pb2 import Currency

from ..team.money import amount_of

_DOLLARS = re.compile(r"\$?([0-9]{1,9}(?:\.[0-9]{1,6})?)")
# In much of the world, 1.000 is a thousand.
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


def micros_of(option: str, text: str) -> int:
    if not (found := _DOLLARS.fullmatch(text.strip())) or _AMBIGUOUS.fullmatch(found[1]):
        why = f"{text!r} is not a plain amount of US dollars; write it like 1500 or 49.90, or 0 for no cap"
        raise typer.BadParameter(why, param_hint=option)
    return int(Decimal(found[1]).scaleb(6))


def amount(micros: int, currency: Currency | None = None) -> Decimal:
    """In dollars, or in a currency."""
    return round(Decimal(micros).scaleb(-6) * Decimal(str(currency.per_dollar if currency else 1)), 6)


def written(micros: int, currency: Currency | None = None) -> str:
    """With enough places that a small cost does not read as none."""
    value = amount(micros, currency)
    whole, _, places = f"{value:,.{2 if value >= 1 else 6}f}".partition(".")
    return f"{f'{currency.code} ' if currency else '$'}{whole}.{places.rstrip('0'):0<2}"


def sale_written(cents: int, currency: Currency) -> str:
    """With no currency declared, no sign is guessed."""
    return f"{currency.code} {amount_of(cents):,.2f}".strip()
