"""Checks a workspace's currency, and the limits that the operator gives it."""

import re

from repasse.v1.usage_pb2 import WorkspaceLimits

from ....runtime.errors import InvalidArgument
from ....translation import N_, _, number
from .checks import Checks

_CODE = re.compile(r"[A-Z]{3}")
_LEAST_RATE, _MOST_RATE = 0.001, 1_000_000_000
_MOST = {"monthly_cost_micros": 10**15, "max_model_calls": 1_000, "max_tokens": 2_000_000}


def check_currency(checks: Checks) -> None:
    if not checks.file.HasField("currency"):
        return
    code, rate = checks.file.currency.code, checks.file.currency.per_dollar
    checks.form("currency.code", code, _CODE, N_("use the three capitals of its ISO 4217 code, such as BRL"))
    if not rate:
        checks.required("currency.per_dollar", "", "how much of it one US dollar buys, such as 5.4")
    elif not _LEAST_RATE <= rate <= _MOST_RATE:
        checks.fault(
            "currency.per_dollar",
            f"is {rate:g}; use a number from {_LEAST_RATE} to {_MOST_RATE:,}",
            "OUT_OF_RANGE",
            least=_LEAST_RATE,
            most=_MOST_RATE,
            sentence=_("Use a value from %(least)s to %(most)s.", least=number(_LEAST_RATE), most=number(_MOST_RATE)),
        )


def check_limits(limits: WorkspaceLimits) -> None:
    for name, most in _MOST.items():
        if not 0 <= getattr(limits, name) <= most:
            raise InvalidArgument.at(f"limits.{name}", f"must be from 1 to {most:,}, or 0 for no limit")
