"""One agent's model-and-tool loop."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from functools import partial

from google.protobuf.empty_pb2 import Empty

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest, RunResponse
from repasse.v1 import turn_pb2 as turn

from ...runtime.errors import Unavailable
from ...runtime.retry import backoff
from ...runtime.times import seconds_in
from ...team.schemas import text_mismatch
from ..models.dialogue import Dialogue, ModelError, Response, Usage
from ..models.providers import Providers, ProviderUnusable
from ..steps import StepRecorder
from ..text import clean
from ..tools.final import REPLY_CHARS, TRANSFER
from ..tools.toolbox import Toolbox

RETRIES = 3
MOST_CALLS_IN_A_RESPONSE = 32
_waits = partial(backoff, 0.25, 1)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_EMPTY = "the response is empty"
_UNDELIVERED = "Text written beside a tool call is not delivered: put all that you have to say in your final answer."


class Run:
    def __init__(self, request: RunRequest, providers: Providers, toolbox: Toolbox, steps: StepRecorder) -> None:
        self._request, self._providers, self._toolbox, self._steps = request, providers, toolbox, steps
        self._deadline = asyncio.get_running_loop().time() + seconds_in(request.timeout)
        self._dialogue: Dialogue | None = None
        self._requests = 0
        self._errors: list[ModelError] = []
        """Those since the last usable response."""
        self._waits = _waits()
        self._mended = False
        self._just_ran_tools = False

    async def events(self) -> AsyncIterator[RunResponse]:
        """An event for each request to the model. The last one has the outcome."""
        outcome = None
        while outcome is None:
            try:
                async with asyncio.timeout_at(self._deadline):
                    outcome = await self._advance()
            except TimeoutError:
                seconds = seconds_in(self._request.timeout)
                outcome = self._failure(turn.FAILURE_REASON_TIMEOUT, f"no answer within {seconds:g}s")
            except Unavailable:
                # The router runs the agent again, and must still count the calls that were spent.
                yield self._steps.take()
                raise
            event = self._steps.take()
            if outcome is not None:
                event.outcome.CopyFrom(outcome)
                if self._toolbox.changes and outcome.WhichOneof("kind") not in ("failure", "held"):
                    event.outcome.changes.extend(self._toolbox.changes)
            yield event

    async def _advance(self) -> Outcome | None:
        """Asks the model once and acts on its response. None means that the loop goes on."""
        if self._requests >= self._request.allowance:
            return self._failure(turn.FAILURE_REASON_BUDGET, "the turn's max_model_calls is spent")
        if self._dialogue is None:
            try:
                model = self._providers.model_for(self._request)
            except ProviderUnusable as error:
                return self._failure(turn.FAILURE_REASON_CONFIGURATION, str(error))
            self._dialogue = model(await self._toolbox.open())
        if self._errors:
            await asyncio.sleep(self._wait())
        try:
            response = await self._ask(self._dialogue)
        except ModelError as error:
            return self._retry_or_fail(self._dialogue, error)
        self._errors, self._waits = [], _waits()
        if self._request.routing_only:
            return await self._route(response)
        if response.calls:
            return await self._use_tools(self._dialogue, response)
        if response.paused:
            self._dialogue.keep()
            return None
        return self._answer(self._dialogue, response.text)

    async def _ask(self, dialogue: Dialogue) -> Response:
        self._requests += 1
        start, usage = time.perf_counter(), Usage()
        try:
            response = await dialogue.ask()
            usage = response.usage
            response = self._usable(response)
        except ModelError as error:
            self._steps.model_call(start, usage, "error", str(error))
            raise
        except asyncio.CancelledError:
            # The step of a cancelled RPC reaches nobody, so this text is only ever read after a timeout.
            late = self._seconds_left() < 0.01
            self._steps.model_call(start, usage, "timeout" if late else "cancelled", "the agent's timeout passed")
            raise
        self._steps.model_call(start, usage, "ok")
        return response

    def _usable(self, response: Response) -> Response:
        if response.cut_short:
            raise ModelError(response.cut_short)
        if len(response.text) > REPLY_CHARS:
            raise ModelError(f"the response has more than {REPLY_CHARS} characters")
        if len(response.calls) > MOST_CALLS_IN_A_RESPONSE:
            raise ModelError(f"the response has more than {MOST_CALLS_IN_A_RESPONSE} tool calls")
        text = clean(response.text).strip()
        if not (text or response.calls or response.paused or self._request.routing_only):
            raise ModelError(_EMPTY, transient=True, retry_after=0)
        return response._replace(text=text)

    def _retry_or_fail(self, dialogue: Dialogue, error: ModelError) -> Outcome | None:
        self._errors.append(error)
        if not error.transient or len(self._errors) > RETRIES or (error.retry_after or 0) >= self._seconds_left():
            return _failed(turn.FAILURE_REASON_MODEL, str(error), self._request)
        if str(error) == _EMPTY and self._just_ran_tools:
            # A model that thinks it has finished stays silent however often it gets the same request.
            dialogue.tell(f"Write your answer now. {_UNDELIVERED}")
            self._just_ran_tools = False
        return None

    def _wait(self) -> float:
        wait, asked = next(self._waits), self._errors[-1].retry_after
        return wait if asked is None else asked

    async def _route(self, response: Response) -> Outcome:
        if isinstance(outcome := await self._toolbox.run(response.calls), Outcome):
            return outcome
        faults = self._toolbox.faults
        return Outcome(no_transfer=faults[-1].message if faults else f"The response did not call {TRANSFER}.")

    async def _use_tools(self, dialogue: Dialogue, response: Response) -> Outcome | None:
        if self._request.tentative and self._toolbox.calls_integration(response.calls):
            return Outcome(held=Empty())
        results = await self._toolbox.run(response.calls)
        if isinstance(results, Outcome):
            return results
        if (fault := self._toolbox.mismatch) and (failure := self._spend_chance_to_mend(fault)):
            return failure
        if response.text:
            results[-1] = results[-1]._replace(text=f"{results[-1].text}\n\n({_UNDELIVERED})")
        dialogue.keep(results)
        self._just_ran_tools = True
        return None

    def _answer(self, dialogue: Dialogue, text: str) -> Outcome | None:
        if not (schema := self._request.output_schema):
            return Outcome(text=text)
        if fenced := _FENCED.fullmatch(text):
            text = fenced[1].strip()
        if not (fault := text_mismatch(schema, text)):
            return Outcome(text=text)
        dialogue.keep()
        dialogue.tell(clean(f"Your answer does not match the JSON Schema: {fault}\nAnswer again, with the JSON alone."))
        self._just_ran_tools = False
        return self._spend_chance_to_mend(fault)

    def _spend_chance_to_mend(self, fault: str) -> Outcome | None:
        if self._mended:
            return self._failure(turn.FAILURE_REASON_SCHEMA, f"the result does not match output_schema: {fault}")
        self._mended = True
        return None

    def _seconds_left(self) -> float:
        return self._deadline - asyncio.get_running_loop().time()

    def _failure(self, reason: "turn.FailureReason.ValueType", message: str) -> Outcome:
        """A failure, with the model's error that led to it, if one did."""
        return _failed(
            reason, f"{message}; before that, {self._errors[-1]}" if self._errors else message, self._request
        )


def _failed(reason: "turn.FailureReason.ValueType", message: str, request: RunRequest) -> Outcome:
    return Outcome(failure=turn.TurnError(reason=reason, message=clean(message), agent_path=request.agent_path))
