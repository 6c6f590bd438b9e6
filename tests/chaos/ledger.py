"""Compares the ledger with what the model server counted, allowing only for what the manual says a crash loses."""

import asyncio
import time

from repasse.v1.usage_pb2 import GetUsageRequest
from tests.chaos.plan import DATABASE
from tests.chaos.team import WORKSPACE
from tests.support.fake_model_apis import INPUT_TOKENS, OUTPUT_TOKENS

MISMATCH = "Ledger figures that differ from the model server's"
PRICES = {
    "REPASSE_PROFILES__CHAOS__MODELS": "chat/*",
    "REPASSE_PROFILES__CHAOS__INPUT_PRICE": "1",
    "REPASSE_PROFILES__CHAOS__OUTPUT_PRICE": "2",
}
_MICROS_A_CALL = INPUT_TOKENS + 2 * OUTPUT_TOKENS
_MOST_MICROS_ESTIMATED = 20_000
# Half a second between reports, and the rest for a busy machine and for connecting again.
_REPORT_SECONDS = 3


async def check(client, trial, seconds):
    """The ledger's total, and what is wrong with it. The last counts may still be on their way."""
    deadline = time.monotonic() + seconds
    while True:
        usage = await client.router.GetUsage(GetUsageRequest(workspace=WORKSPACE, start_time={"seconds": 0}))
        found = list(mismatches(usage.total, trial.model, trial.faults.spans, trial.plan.conversations))
        if not found or time.monotonic() > deadline:
            return usage.total, found
        await asyncio.sleep(1)


def mismatches(total, model, spans, conversations):
    unsafe = list(_unsafe_times(spans))
    at_risk = sum(any(start <= at <= end for start, end in unsafe) for at in model.arrivals)
    if total.model_calls < model.calls - at_risk:
        yield f"it has {total.model_calls} of {model.calls} calls, and killed executors held at most {at_risk}"
    # A fault can cut off a request that has left, before the server has read it.
    if total.model_calls > model.calls + conversations * len(spans):
        yield f"it has {total.model_calls} calls, and the server got {model.calls}"
    reported = total.model_calls - total.unreported_calls
    if reported > (answered := model.calls - model.failures - model.outage_calls):
        yield f"it has the tokens of {reported} calls, and the server answered {answered}"
    expected = reported * INPUT_TOKENS, reported * OUTPUT_TOKENS
    if (found := (total.input_tokens, total.output_tokens)) != expected:
        yield f"its tokens are {found}, and its calls come to {expected}"
    estimated = total.cost_micros - reported * _MICROS_A_CALL
    if not 0 <= estimated <= total.unreported_calls * _MOST_MICROS_ESTIMATED:
        yield f"its cost is {estimated} over that of its reported calls, with {total.unreported_calls} unreported"


def _unsafe_times(spans):
    """Before each kill of an executor: back to when it last had the time, a router and the database to report to."""
    for kill, killed_at, back_at in spans:
        if kill.action == "kill" and kill.victim.startswith("executor"):
            since = killed_at - _REPORT_SECONDS
            for fault, start, end in sorted(spans, key=lambda span: -span[2]):
                in_the_way = fault.victim in (DATABASE, kill.victim) or fault.victim.startswith("router")
                if in_the_way and fault is not kill and start <= killed_at and end >= since:
                    since = min(since, start - _REPORT_SECONDS)
            # The server may get to a request only after its sender has died.
            yield since, min(back_at, killed_at + _REPORT_SECONDS)
