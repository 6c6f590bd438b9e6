"""Checks a workspace's currency, and the limits that the operator gives it."""

import re

from repasse.v1.usage_pb2 import WorkspaceLimits

from ....runtime.errors import Aborted, InvalidArgument
from ....translation import N_, _, number
from .checks import Checks

_CODE = re.compile(r"[A-Z]{3}")
_MIN_RATE, _MAX_RATE = 0.001, 1_000_000_000
_MAXIMA = {"monthly_cost_micros": 10**15, "max_model_calls": 1_000, "max_tokens": 2_000_000}


def check_currency(checks: Checks) -> None:
    if not checks.file.HasField("currency"):
        return
    code, rate = checks.file.currency.code, checks.file.currency.per_dollar
    checks.form("currency.code", code, _CODE, N_("use the three capitals of its ISO 4217 code, such as BRL"))
    if not rate:
        checks.required("currency.per_dollar", "", "how much of it one US dollar buys, such as 5.4")
    elif not _MIN_RATE <= rate <= _MAX_RATE:
        checks.fault(
            "currency.per_dollar",
            f"is {rate:g}; use a number from {_MIN_RATE} to {_MAX_RATE:,}",
            "OUT_OF_RANGE",
            least=_MIN_RATE,
            limit=_MAX_RATE,
            sentence=_("Use a value from %(least)s to %(limit)s.", least=number(_MIN_RATE), limit=number(_MAX_RATE)),
        )


def check_limits(limits: WorkspaceLimits) -> None:
    for name, limit in _MAXIMA.items():
        if not 0 <= getattr(limits, name) <= limit:
            raise InvalidArgument.at(f"limits.{name}", f"must be from 1 to {limit:,}, or 0 for no limit")


def merged_limits(seen: WorkspaceLimits, wanted: WorkspaceLimits, current: WorkspaceLimits) -> WorkspaceLimits:
    """The current ones, with what the caller changed of those that they saw."""
    merged = WorkspaceLimits()
    for name in _MAXIMA:
        before, own, now = (getattr(limits, name) for limits in (seen, wanted, current))
        if own != before and now not in (before, own):
            raise Aborted(f"limits.{name}: someone else has changed it; read the limits again")
        setattr(merged, name, now if own == before else own)
    return merged
