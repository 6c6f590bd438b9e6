"""What a replay compares, and what it is likely to cost."""

import copy
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from repasse.v1.replay_pb2 import TurnSummary
from repasse.v1.turn_pb2 import REMARK_KIND_CHECK, REMARK_KIND_WAITED, FailureReason, RemarkKind, TrailStep, Turn, Usage
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...team import prices
from ...team.causes import worded
from ...team.outcomes import arguments_of, as_seen, calls_in, speaker_of
from ...team.spending import NANOS_IN_A_MICRO
from ...translation import ENGLISH, _, language
from ..agents.member import Member


def summary_of(turn: Turn, stage: str) -> TurnSummary:
    """Of a turn that waited for a provider, only the try that ended it."""
    waits = [index for index, step in enumerate(turn.trail) if step.remark.kind == REMARK_KIND_WAITED]
    del (turn := copy.deepcopy(turn)).trail[: max(waits, default=0)]
    text = "\n".join(map(as_seen, turn.replies))
    summary = TurnSummary(agent=speaker_of([turn]), stage=stage, checks=_checks_in(turn), text=text)
    for call in calls_in([turn]):
        # A model's own JSON may hold half of a surrogate pair.
        arguments = json.dumps(arguments_of(call), ensure_ascii=False, sort_keys=True).encode(errors="ignore").decode()
        written = call.arguments if arguments == "{}" else arguments
        summary.tools.append(f"{call.tool}({'' if written == '{}' else written})")
    return summary


def _checks_in(turn: Turn) -> Iterator[str]:
    yield from remarks_in(turn.trail, REMARK_KIND_CHECK)
    if turn.HasField("held_reply"):
        yield _("The reply was held.")
    elif turn.HasField("error"):
        why = FailureReason.Name(turn.error.reason).removeprefix("FAILURE_REASON_").lower()
        yield _("The turn failed: %(why)s.", why=why)


def remarks_in(trail: Iterable[TrailStep], kind: "RemarkKind.ValueType") -> list[str]:
    """Each once, and in the reader's language if it has a cause."""
    remarks = (step.remark for step in trail if step.remark.kind == kind)
    return list(dict.fromkeys((language() != ENGLISH and worded(one.cause)) or one.detail for one in remarks))


def differences(before: TurnSummary, after: TurnSummary) -> list[str]:
    """Parallel agents' steps come in any order."""
    differ = {
        "agent": _below_the_root(before.agent) != _below_the_root(after.agent),
        "tools": sorted(before.tools) != sorted(after.tools),
        "stage": before.stage != after.stage,
        "checks": sorted(before.checks) != sorted(after.checks),
        "text": before.text != after.text,
    }
    return [name for name, differs in differ.items() if differs]


def _below_the_root(path: str) -> tuple[str, ...]:
    """So that renaming the root changes no turn."""
    return ("", *path.split("/")[1:]) if path else ()


def estimate(
    turn: Turn, file: WorkspaceFile, root: Agent, price_of: Callable[[str], prices.Price | None]
) -> tuple[Usage, list[str]]:
    """The turn's own calls, at the prices of the new team's models. Also gives the models whose cost is unknown."""
    models = {_below_the_root(member.path): member.model for member in Member.of_root(root).with_descendants()}
    usage, nanos, unknown = Usage(), 0, set()
    for step in turn.trail:
        call = step.model_call
        if not call.model or call.error or call.model == file.transcription_model:
            continue
        price = price_of(model := models.get(_below_the_root(step.agent_path)) or root.model or call.model)
        if price is prices.FREE or (price and call.input_tokens):
            nanos += price.of_text(prices.Usage(call.input_tokens, call.output_tokens), datetime.now(UTC))
        else:
            unknown.add(model)
        usage.model_calls += 1
        usage.input_tokens += call.input_tokens
        usage.output_tokens += call.output_tokens
    usage.cost_micros = -(-nanos // NANOS_IN_A_MICRO)
    return usage, sorted(unknown)
