"""Which stand-in answers a call to an outside tool. A scenario's are written by hand, and a replay's were recorded."""

import copy
import json
from collections.abc import Iterable
from operator import eq

from repasse.internal.v1.executor_pb2 import ToolAnswer
from repasse.internal.v1.scenario_pb2 import StandIn, StandIns

from .folding import fold_text
from .templates import as_text


class NoStandIn(Exception):
    """Names a call that nothing answers, in a scenario or a replay.

    It ends the turn, with no retry or fallback: whatever came next would rest on a result that nobody knows.
    """


def holds(given: object, wanted: object) -> bool:
    """A map may have further keys. Texts are compared folded, and `7` is `"7"`."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and holds(given[key], one) for key, one in wanted.items())
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(holds, given, wanted))
    same_number = type(given) in (int, float) and type(wanted) in (int, float) and given == wanted
    return same_number or fold_text(as_text(given)) == fold_text(as_text(wanted))


def take(stand_ins: StandIns, tool: str, arguments: str) -> StandIn | None:
    """The first that fits. Several for the very same call take turns, so it is used up unless it is their last."""
    given, items, fits = json.loads(arguments), stand_ins.items, eq if stand_ins.exact else holds
    for index, one in enumerate(items):
        if one.tool == tool and fits(given, json.loads(one.arguments or "{}")):
            if any((other.tool, other.arguments) == (tool, one.arguments) for other in items[index + 1 :]):
                return items.pop(index)
            return one
    return None


def left_after(stand_ins: StandIns, answers: Iterable[ToolAnswer]) -> StandIns:
    left = copy.deepcopy(stand_ins)
    for answer in answers:
        if answer.arguments:
            take(left, answer.tool, answer.arguments)
    return left


def recorded(answers: Iterable[ToolAnswer]) -> StandIns:
    """A built-in tool's answer has no arguments, and needs no stand-in."""
    items = (
        StandIn(tool=one.tool, arguments=one.arguments, **{"fails" if one.failed else "returns": one.text})
        for one in answers
        if one.arguments
    )
    return StandIns(items=items, exact=True)
