"""Replays as the terminal shows them: before and after, with what matters most first."""

from collections import Counter
from collections.abc import Sequence

from repasse.v1 import replay_pb2 as pb

from ..client.replays import Outcome, outcome_of
from .money import written
from .terminal import count, indented, say, shortened

_QUESTION_CHARS = 300
_STYLES = {
    Outcome.FAILED: "red",
    Outcome.DIVERGED: "yellow",
    Outcome.CHANGED: "red",
    Outcome.TEXT_ONLY: "cyan",
    Outcome.SAME: "green",
    Outcome.NOT_REPLAYED: "dim",
}


def show(replays: Sequence[tuple[str, pb.ReplayTurnResponse]], *, show_the_same: bool, is_priced: bool) -> None:
    for id_, one in sorted(replays, key=lambda pair: list(Outcome).index(outcome_of(pair[1]))):
        if show_the_same or one.status != pb.REPLAY_STATUS_SAME:
            _show_one(id_, one)
    kinds = Counter(outcome_of(one) for _, one in replays)
    totals = ", ".join(f"{kinds[kind]:,} {kind}" for kind in Outcome if kinds[kind])
    say((f"{count(len(replays), 'turn')}: {totals or 'none replayed'}.", "bold"))
    for caveat, times in Counter(caveat for _, one in replays for caveat in one.caveats).items():
        say((f"Approximate, for {count(times, 'turn')}. {caveat}", "yellow"))
    calls, cost = (sum(getattr(one.usage, name) for _, one in replays) for name in ("model_calls", "cost_micros"))
    say(f"Cost: {count(calls, 'model call')}, {written(cost) if is_priced else 'not all of them priced'}.")


def _show_one(id_: str, replay: pb.ReplayTurnResponse) -> None:
    kind = outcome_of(replay)
    say((kind.upper(), _STYLES[kind]), " ", (id_, "bold"), (" (approximate)" * replay.approximate, "yellow"))
    if replay.HasField("before"):
        say(indented(f"> {shortened(replay.question, _QUESTION_CHARS)}" if replay.question else "(a follow-up)"))
        before, after = _lines(replay.before), _lines(replay.after)
        for name in before:
            if name in replay.differences:
                say((indented(f"- {name}: {before[name] or 'none'}"), "red"))
                say((indented(f"+ {name}: {after[name] or 'none'}"), "green"))
            elif before[name]:
                say((indented(f"  {name}: {before[name]}"), "dim"))
    if replay.reason:
        say((indented(f"{replay.reason[0].upper()}{replay.reason[1:]}"), "yellow"))
    say()


def _lines(summary: pb.TurnSummary) -> dict[str, str]:
    return {
        "agent": summary.agent,
        "tools": ", ".join(summary.tools),
        "stage": summary.stage,
        "checks": " ".join(summary.checks),
        "text": summary.text.replace("\n", "\n    "),
    }
