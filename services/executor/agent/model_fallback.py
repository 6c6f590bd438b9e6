"""An agent's model and its fallbacks: which one is asked, and what follows each kind of fault."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import turn_pb2 as turn

from ...runtime.retry import backoff
from ...runtime.times import seconds_in
from ...team.causes import cause
from ...team.prices import Usage
from ...team.prompt_tags import defused
from ..models.dialogue import TOKEN_LIMIT, Dialogue, Exchange, Fault, ModelError, Prompt, Response
from ..models.health import FAULTS
from ..models.meter import RunUsage
from ..models.providers import Model, Providers, ProviderUnusable
from ..steps import StepRecorder
from ..text import clean
from .attachment_fallback import AttachmentFallback
from .history import RunHistory

_GARBLED_TRIES = 4
_TRIES_WITH_FILES = 3


class _Candidate(NamedTuple):
    name: str
    model: Model


class ModelFallback:
    """Raises ProviderUnusable if the operator has set up none of the models."""

    def __init__(
        self, request: RunRequest, providers: Providers, run_usage: RunUsage, steps: StepRecorder, deadline: float
    ) -> None:
        self._request, self._health, self._steps, self._deadline = request, providers.health, steps, deadline
        self._timeout = seconds_in(request.timeout)
        self._candidates = _candidates(request, providers, run_usage, steps)
        has_files = request.input_files or any(message.files for message in request.history)
        self._attachment_fallback = AttachmentFallback(request, providers) if has_files else None
        self._dialogue: Dialogue | None = None
        self.errors: list[ModelError] = []
        """Those since the last usable response."""
        self._faults = 0
        """How many of those are the current model's, since it took over."""
        self._waits: Iterator[float] | None = None
        self._wait = 0.0
        self._not_before: dict[str, float] = {}
        """What each model's `retry-after` asked for."""

    def open(self, prompt: Prompt) -> None:
        self._history = RunHistory(prompt)
        self._current = self._first_admitted(self._candidates)

    @property
    def in_outage(self) -> bool:
        return bool(self.errors) and self.errors[-1].passing

    async def ask(self, check: Callable[[Response], Response]) -> Response | None:
        """Makes one request. None means that another may do better; a ModelError, that none will."""
        if self._wait:
            await asyncio.sleep(self._wait)
            self._wait = 0
        self._dialogue = self._dialogue or self._new_dialogue()
        self._steps.asking(self._history.prompt, self._history.exchanges)
        name, start, usage = self._current.name, time.perf_counter(), Usage()
        try:
            response = await self._within_share(self._dialogue)
            usage = response.usage
            response = check(response)
        except ModelError as error:
            self._steps.model_call(name, start, usage, "timeout" if isinstance(error, _Hang) else "error", error)
            self._note(error)
            self._recover(error)
            return None
        except asyncio.CancelledError:
            self._note_cancelled(start)
            raise
        self._steps.model_call(name, start, usage, "ok")
        self._health.answered(name)
        if self._attachment_fallback:
            self._attachment_fallback.answered(name)
        self.errors, self._faults, self._waits = [], 0, None
        return response

    def keep(self, exchange: Exchange) -> None:
        """Adds the last response to the dialogue, with what it is answered."""
        assert self._dialogue
        exchange = exchange._replace(results=[done._replace(text=defused(done.text)) for done in exchange.results])
        self._dialogue.keep(exchange.results)
        if exchange.told:
            self._dialogue.tell(exchange.told)
        self._history.exchanges.append(exchange)

    def tell(self, text: str) -> None:
        """Adds text on the user's side, and nothing of the last response. It is not said twice in a row."""
        assert self._dialogue
        if (exchange := Exchange("", told=text)) not in self._history.exchanges[-1:]:
            self._dialogue.tell(text)
            self._history.exchanges.append(exchange)

    def correct(self, exchange: Exchange) -> None:
        """Goes on from a response that was to end the run, in a new dialogue, since a call of its has no result."""
        self._history.exchanges.append(
            exchange._replace(results=[done._replace(text=defused(done.text)) for done in exchange.results])
        )
        self._dialogue = None

    def take_tools_away(self, why: str) -> None:
        self._history.without_tools(why)
        self._dialogue = None

    def _new_dialogue(self) -> Dialogue:
        name, prompt = self._current.name, self._history.prompt
        if self._attachment_fallback and (withheld := self._attachment_fallback.of(name)) != prompt.withheld:
            prompt.withheld = withheld
            if withheld:
                why = cause(turn.CAUSE_KIND_FILES_WITHHELD, model=name, count=len(withheld))
                self._steps.remark(turn.REMARK_KIND_FILE_UNREAD, why)
        return self._history.told_to(self._current.model)

    def _withholds_more(self, error: ModelError) -> bool:
        """Whether a file may be the cause, and there is still one to leave out."""
        if not self._attachment_fallback or str(error) == TOKEN_LIMIT:
            return False
        refused = error.fault in (Fault.LASTING, Fault.TOO_LONG)
        # A provider may also answer a file with 500, each time. A turn that can wait first sees whether that passes.
        persists = error.fault is Fault.OUTAGE and self._faults + 1 >= _TRIES_WITH_FILES and not self._request.may_wait
        spare = error.fault is Fault.TOO_LONG and not self._history.times_shortened
        widened = (refused or persists) and self._attachment_fallback.widen(
            self._current.name, spare_latest_images=spare, remember=refused
        )
        if widened:
            self._dialogue = None
        return bool(widened)

    async def _within_share(self, dialogue: Dialogue) -> Response:
        """A request leaves an equal share of the time to each model that could still take over."""
        if not (standing_by := sum(not self._is_down(other) for other in self._later())):
            return await dialogue.ask()
        seconds = self._seconds_left() / (1 + standing_by)
        try:
            async with asyncio.timeout(seconds):
                return await dialogue.ask()
        except TimeoutError:
            # A share of what slow tools have left says nothing of the model.
            raise _Hang(seconds, telling=self._seconds_left() + seconds >= self._timeout / 2) from None

    def _note_cancelled(self, start: float) -> None:
        # The step of a cancelled RPC reaches nobody, so this text is only ever read after a timeout.
        error, seconds = ModelError("the agent's timeout passed"), time.perf_counter() - start
        if (late := self._seconds_left() < 0.01) and seconds >= self._timeout / 2:
            self._note(error := _Hang(seconds, telling=True))
        elif late and self.in_outage:
            error.fault = Fault.OUTAGE
        self._steps.model_call(self._current.name, start, Usage(), "timeout" if late else "cancelled", error)

    def _note(self, error: ModelError) -> None:
        name, workspace = self._current.name, self._request.workspace
        self.errors.append(error)
        if isinstance(error, _Hang):
            if error.telling:
                self._health.failed(name, workspace, hung_for=error.seconds)
        elif error.passing:
            self._health.failed(name, workspace)
            self._not_before[name] = _now() + error.retry_after

    def _recover(self, error: ModelError) -> None:
        """Readies the next request, or raises."""
        if self._withholds_more(error) and error.fault is not Fault.OUTAGE:
            return
        if error.fault is Fault.TOO_LONG and (shortened := self._history.shorten(str(error))):
            self._steps.remark(turn.REMARK_KIND_PROMPT_SHORTENED, f"for {self._current.name}, {shortened}")
            self._dialogue = None
            return
        # With no text to cut, the images that were spared go after all.
        if error.fault is Fault.TOO_LONG and self._withholds_more(error):
            return
        self._faults += 1
        if error.fault is Fault.OUTAGE:
            self._outlast(error)
        elif error.fault is not Fault.GARBLED:
            self._give_up_on_current(error)
        elif self._faults >= FAULTS and self._later():
            self._switch(self._later(), error)
        elif sum(earlier.fault is Fault.GARBLED for earlier in self.errors[-self._faults :]) >= _GARBLED_TRIES:
            raise error

    def _outlast(self, error: ModelError) -> None:
        spent = self._faults >= FAULTS or isinstance(error, _Hang) or self._is_down(self._current)
        if later := self._later():
            if spent or error.retry_after >= self._seconds_left() / (1 + len(later)):
                self._switch(later, error)
                self._wait = max(self._asked_wait(), 0)
                return
        elif self._may_start_over() and all(map(self._is_down, self._candidates)):
            raise error
        elif spent and (earlier := next(filter(self._may_be_back, self._candidates[:-1]), None)):
            self._switch([earlier], error)
        # Our own pace is the least wait, or a provider that asks for a millisecond would use the allowance up at once.
        self._waits = self._waits or backoff(min(0.25, self._timeout / 24), min(10, self._timeout / 6))
        near_the_end = max(self._seconds_left() / 2, self._timeout / 24)
        self._wait = max(min(next(self._waits), near_the_end), self._asked_wait())
        if self._wait >= self._seconds_left():
            raise error

    def _may_start_over(self) -> bool:
        """A turn that waits runs the agent afresh, so a run that may have called an outside tool holds on instead."""
        request, used_tools = self._request, any(exchange.results for exchange in self._history.exchanges)
        return request.may_wait and not (used_tools and (request.http_tools or request.mcp_servers))

    def _give_up_on_current(self, error: ModelError) -> None:
        """Goes on with a later model, or else goes back to one whose outage may yet pass."""
        later, current = self._later(), self._current
        self._candidates = [candidate for candidate in self._candidates if candidate is not current]
        if not self._candidates:
            raise error
        self._switch(later or self._candidates[-1:], error)
        self._wait = max(self._asked_wait(), 0)

    def _switch(self, candidates: list[_Candidate], error: ModelError) -> None:
        failed, self._current = self._current, self._first_admitted(candidates)
        why = cause(turn.CAUSE_KIND_MODEL_REPLACED, model=failed.name, next=self._current.name, error=clean(str(error)))
        self._steps.remark(turn.REMARK_KIND_MODEL_DOWN, why)
        self._dialogue, self._faults = None, 0

    def _first_admitted(self, candidates: list[_Candidate]) -> _Candidate:
        for candidate in candidates[:-1]:
            if self._health.admits(candidate.name, self._request.workspace):
                return candidate
            self._steps.remark(turn.REMARK_KIND_MODEL_DOWN, cause(turn.CAUSE_KIND_MODEL_DOWN, model=candidate.name))
        return candidates[-1]

    def _may_be_back(self, candidate: _Candidate) -> bool:
        asked_to_wait = self._not_before.get(candidate.name, 0) > _now()
        return not asked_to_wait and self._health.admits(candidate.name, self._request.workspace)

    def _later(self) -> list[_Candidate]:
        return self._candidates[self._candidates.index(self._current) + 1 :]

    def _is_down(self, candidate: _Candidate) -> bool:
        return self._health.is_down(candidate.name, self._request.workspace)

    def _asked_wait(self) -> float:
        return self._not_before.get(self._current.name, 0) - _now()

    def _seconds_left(self) -> float:
        return self._deadline - _now()


class _Hang(ModelError):
    def __init__(self, seconds: float, *, telling: bool) -> None:
        super().__init__(f"the model was silent for {seconds:.1f}s, its share of the agent's timeout", Fault.OUTAGE)
        self.seconds, self.telling = seconds, telling


def _candidates(
    request: RunRequest, providers: Providers, run_usage: RunUsage, steps: StepRecorder
) -> list[_Candidate]:
    scripts = {request.model: request.script} | {other.model: other.script for other in request.fallback_models}
    candidates, unusable = [], {}
    for name, script in scripts.items():
        try:
            candidates.append(_Candidate(name, providers.model_for(run_usage, name, script)))
        except ProviderUnusable as error:
            unusable[name] = error
    if not candidates:
        raise unusable[request.model]
    for name, why in unusable.items():
        steps.remark(turn.REMARK_KIND_MODEL_DOWN, cause(turn.CAUSE_KIND_MODEL_UNUSABLE, model=name, error=why))
    return candidates


def _now() -> float:
    return asyncio.get_running_loop().time()
