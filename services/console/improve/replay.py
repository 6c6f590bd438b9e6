"""Trying the draft on past turns. A page only estimates, and each post of its form runs the next few.

The form carries how far the run has got, and `improve.js` posts it again until it ends or is stopped.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from starlette.responses import Response

from repasse.v1 import replay_pb2 as pb
from repasse.v1.config_pb2 import Draft
from repasse.v1.flags_pb2 import GetFlagRequest

from ...client import replays
from ...client.replays import AT_ONCE, MAX_FAILURES, Estimate, Outcome
from ...runtime import errors
from ...translation import N_, _
from ..calls import call_in_words
from ..editor.complaint import complaint_in
from ..endpoints import RequestContext, get, post
from ..problems import explain
from ..scripted import scripted_agents

MAX_TURNS = 200
_DEFAULT_TURNS = 20
_TRIES = 3
_REFUSALS = {
    "EMBEDDING": N_("The draft's new documents are still being prepared for search."),
    "LIVE_TURNS_WAITING": N_("Repasse is busy with real contacts, who come first."),
    "CAP_REACHED": N_("This month's cap has been reached, so no model is called."),
    "INVALID_FILE": N_("The draft has faults. Mend them first: Review lists them."),
}


@dataclass
class Run:
    """As far as it has got."""

    left: list[str]
    done: int = 0
    cost_micros: int = 0
    failures: int = 0
    """In a row."""
    results: dict[str, pb.ReplayTurnResponse] = field(default_factory=dict)
    """By turn, only those of this request."""
    waits_for: str = ""
    stopped_by: str = ""

    def add(self, id_: str, replay: pb.ReplayTurnResponse) -> None:
        self.left.remove(id_)
        self.results[id_] = replay
        self.done += 1
        self.cost_micros += replay.usage.cost_micros
        self.failures = self.failures + 1 if replay.status == pb.REPLAY_STATUS_FAILED else 0


async def show(context: RequestContext) -> Response:
    draft, live = await asyncio.gather(context.draft(), context.version())
    choice, ids = await _chosen(context)
    request = _request(context, draft, dry_run=True)
    dry_runs: dict[str, pb.ReplayTurnResponse] = {}
    try:
        for start in range(0, len(ids), AT_ONCE):
            some = ids[start : start + AT_ONCE]
            dry_runs |= zip(some, await asyncio.gather(*(_ask(context, request, id_) for id_ in some)), strict=True)
    except errors.RepasseError as error:
        if error.reason not in _REFUSALS:
            raise
        return await _page(context, draft, Run([], stopped_by=_in_words(error)), choice=choice)
    run = Run([id_ for id_, one in dry_runs.items() if one.status == pb.REPLAY_STATUS_READY])
    run.results = {id_: one for id_, one in dry_runs.items() if one.status != pb.REPLAY_STATUS_READY}
    estimate = await Estimate.of(context.api, context.workspace, dry_runs.values())
    return await _page(context, draft, run, choice=choice, estimate=estimate, is_live=draft.file == live.file)


async def _chosen(context: RequestContext) -> tuple[str, list[str]]:
    """Unless told which, the flagged turns, or the latest if there are none."""
    api, workspace, choice = context.api, context.workspace, context.text("turns")
    if flag := context.text("flag"):
        return "flag", [(await api.router.GetFlag(GetFlagRequest(workspace=workspace, id=flag))).flag.turn_id]
    if choice != "latest" and ((flagged := await replays.flagged_turns(api, workspace)) or choice):
        return "flagged", flagged[:MAX_TURNS]
    return "latest", await replays.latest_turns(api, workspace, _how_many(context))


def _how_many(context: RequestContext) -> int:
    return min(context.number("last") or _DEFAULT_TURNS, MAX_TURNS)


async def run_some(context: RequestContext) -> Response:
    draft = await context.draft()
    if draft.etag != context.text("etag"):
        why = _("The draft has changed since the cost was estimated. Reload the page to try the new one.")
        raise errors.Aborted(why, reason="DRAFT_CHANGED")
    left = list(dict.fromkeys(context.text("left").split()))[:MAX_TURNS]
    run = Run(left, context.number("done"), context.number("cost"), context.number("failures"))
    request = _request(context, draft, dry_run=False)

    async def replay(id_: str) -> None:
        """One that is refused stays in `left`, and those beside it, which were paid for, are still shown."""
        try:
            run.add(id_, await _ask(context, request, id_))
        except errors.RepasseError as error:
            if error.retry_after is None:
                run.stopped_by = _in_words(error)
            else:
                run.waits_for = _in_words(error)

    await asyncio.gather(*map(replay, left[:AT_ONCE]))
    if run.failures >= MAX_FAILURES and run.left:
        run.stopped_by, run.failures = _("Several in a row failed, so the rest were not tried."), 0
    return await _page(context, draft, run)


def _request(context: RequestContext, draft: Draft, *, dry_run: bool) -> pb.ReplayTurnRequest:
    """It carries the draft, so that someone's save cannot change what is tried."""
    return pb.ReplayTurnRequest(
        workspace=context.workspace, file=draft.file, dry_run=dry_run, language_code=context.language
    )


async def _ask(context: RequestContext, request: pb.ReplayTurnRequest, id_: str) -> pb.ReplayTurnResponse:
    """The console's client repeats no call, but a refusal that says when to come back has spent nothing."""
    for _try in range(_TRIES - 1):
        try:
            return await replays.replay_turn(context.api, request, id_)
        except errors.ResourceExhausted as error:
            if error.retry_after is None:
                raise
            await asyncio.sleep(error.retry_after)
    return await replays.replay_turn(context.api, request, id_)


def _in_words(error: errors.RepasseError) -> str:
    return _(_REFUSALS[error.reason]) if error.reason in _REFUSALS else explain(error)


async def _page(
    context: RequestContext,
    draft: Draft,
    run: Run,
    *,
    choice: str = "",
    estimate: Estimate | None = None,
    is_live: bool = False,
) -> Response:
    groups: dict[Outcome, Sequence[tuple[str, pb.ReplayTurnResponse]]] = {
        outcome: [pair for pair in run.results.items() if replays.outcome_of(pair[1]) is outcome] for outcome in Outcome
    }
    return context.page(
        "improve/replay.html",
        etag=draft.etag,
        run=run,
        groups=groups,
        choice=choice,
        estimate=estimate,
        is_live=is_live,
        last=_how_many(context),
        max_turns=MAX_TURNS,
        scripted=[part.message.name for part in scripted_agents(draft.file)],
        complaint=await complaint_in(context),
        call_in_words=call_in_words,
    )


ROUTES = [get("/improve/replay", show), post("/improve/replay", run_some)]
