"""One agent's model-and-tool loop."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import closing

from google.protobuf.empty_pb2 import Empty

from repasse.internal.v1.executor_pb2 import HumanCall, Outcome, RunRequest, RunResponse
from repasse.v1 import turn_pb2 as turn

from ...runtime.errors import Unavailable
from ...runtime.times import duration, seconds_in
from ...team import limits, tools
from ...team.schemas import text_mismatch_of
from ...team.spending import CapReached
from ...team.stand_ins import NoStandIn
from ..checks.phrases import is_mark_of_silence
from ..models.dialogue import Exchange, Fault, ModelError, Response, ToolResult
from ..models.meter import RunUsage
from ..models.providers import Providers, ProviderUnusable
from ..steps import StepRecorder
from ..text import clean, unfenced
from ..tools.final import REPLY_CHARS
from ..tools.output_filter import WrittenCall
from ..tools.toolbox import Toolbox
from .model_fallback import ModelFallback
from .reply_check import correction, drop_tags, faults_of, words_for_contact

MAX_CALLS_IN_A_RESPONSE = 32
MAX_REPEATS = 5
_ANSWER_NOW = "You keep making the same call, so you have no more tools. Answer now, from what they have told you."
_ECHO = re.compile(r"<tool_response>.*</tool_response>", re.DOTALL)
_UNDELIVERED = "Text written beside a tool call is not delivered: put all that you have to say in your final answer."


class _Empty(ModelError):
    def __init__(self) -> None:
        super().__init__("the response is empty, or holds only reasoning", Fault.GARBLED)


class Run:
    def __init__(
        self, request: RunRequest, providers: Providers, run_usage: RunUsage, toolbox: Toolbox, steps: StepRecorder
    ) -> None:
        self._request, self._providers, self._toolbox, self._steps = request, providers, toolbox, steps
        self._run_usage = run_usage
        self._deadline = asyncio.get_running_loop().time() + seconds_in(request.timeout)
        self._models: ModelFallback | None = None
        self._requests = 0
        self._mended = False
        self._ran_tools = False
        self._faulty: Outcome | None = None
        """The reply that failed its checks, which is held unless a better one comes."""
        self._must_answer = False
        self._beside_calls = ""
        """The latest text beside tool calls, which is the answer if the model turns out to have nothing to add."""
        self._beside_calls_is_whole = False
        """No tool has told the model anything since it wrote that."""

    async def events(self) -> AsyncIterator[RunResponse]:
        """An event for each request to the model. The last one has the outcome."""
        outcome = None
        if self._request.confirm_start:
            yield RunResponse()
        with closing(self._toolbox):
            while outcome is None:
                try:
                    async with asyncio.timeout_at(self._deadline):
                        if (outcome := await self._advance()) is not None:
                            outcome = await self._checked(outcome)
                except TimeoutError:
                    seconds = seconds_in(self._request.timeout)
                    outcome = self._failure(turn.FAILURE_REASON_TIMEOUT, f"no answer within {seconds:g}s")
                except CapReached as why:
                    error = turn.TurnError(reason=turn.FAILURE_REASON_BUDGET, message=why.message)
                    outcome = Outcome(failure=error, capped=True)
                except NoStandIn as call:
                    outcome = self._failed(turn.FAILURE_REASON_NO_STAND_IN, str(call)[: limits.TRAIL_TEXT])
                except Unavailable:
                    # The router runs the agent again, and must still count the calls that were spent.
                    yield self._event()
                    raise
                event = self._event()
                if outcome is not None:
                    outcome = self._or_the_faulty(outcome)
                    event.outcome.CopyFrom(outcome)
                    self._add_what_was_recorded(event.outcome)
                yield event

    def _event(self) -> RunResponse:
        event = self._steps.take()
        event.lines.extend(self._run_usage.take())
        return event

    def _or_the_faulty(self, outcome: Outcome) -> Outcome:
        """A mend that fails leaves a reply to hold, and not a failure for another agent to make up for."""
        ends_turn = outcome.capped or outcome.failure.reason == turn.FAILURE_REASON_NO_STAND_IN
        if (faulty := self._faulty) is None or ends_turn or outcome.HasField("needs_real_run"):
            return outcome
        if outcome.WhichOneof("kind") in ("failure", "transfer"):
            return faulty
        if faulty.HasField("human") and not outcome.HasField("human"):
            # The hand-over stands, and the new words are its farewell.
            return Outcome(human=HumanCall(reason=faulty.human.reason, farewell=outcome.text), faults=outcome.faults)
        if faulty.HasField("loop_exit") and outcome.text:
            return Outcome(loop_exit=outcome.text, faults=outcome.faults)
        return outcome

    async def _checked(self, outcome: Outcome) -> Outcome | None:
        """None means that the model has been asked to mend it."""
        request, check = self._request, self._request.check
        drop_tags(request, outcome, corrected=self._faulty is not None)
        if tools.STAY_SILENT.name in request.built_in_tools and is_mark_of_silence(outcome.text):
            return Outcome(silent=Empty())
        if self._faulty is not None:
            check.of_text = True
        if not (reply := words_for_contact(request, outcome)):
            return outcome
        outcome.faults.extend(faults := await faults_of(reply, request, self._toolbox, self._run_aside))
        for fault in faults:
            self._steps.remark(turn.REMARK_KIND_CHECK, fault)
        if not faults or self._faulty is not None:
            return outcome
        assert self._models
        self._faulty, self._toolbox.outside.mending, self._beside_calls = outcome, True, ""
        self._models.correct(Exchange(reply, self._toolbox.last_results, correction(faults)))
        return None

    async def _run_aside(self, request: RunRequest) -> Outcome:
        """Another prompt, within this run's time and allowance."""
        request.allowance = self._request.allowance - self._requests
        request.timeout.CopyFrom(duration(self._deadline - asyncio.get_running_loop().time()))
        aside = Run(request, self._providers, self._run_usage, self._toolbox.for_run(request), self._steps)
        try:
            while (outcome := await aside._advance()) is None:
                pass
        finally:
            self._requests += aside._requests
        return outcome

    def _add_what_was_recorded(self, outcome: Outcome) -> None:
        outcome.answers.extend(self._toolbox.outside.answers)
        if outcome.HasField("failure"):
            # The contact's wish stands, whatever became of the answer.
            outcome.changes.extend(change for change in self._toolbox.changes if change.opt_out)
        elif not outcome.HasField("needs_real_run"):
            outcome.changes.extend(self._toolbox.changes)
            outcome.follow_ups.extend(self._toolbox.reminders.changes)
            outcome.files.extend(self._toolbox.files)
            outcome.approvals.extend(self._toolbox.outside.approvals)

    async def _advance(self) -> Outcome | None:
        """Asks the model once and acts on its response. None means that the loop goes on."""
        if self._requests >= self._request.allowance:
            return self._failure(turn.FAILURE_REASON_BUDGET, "the turn's max_model_calls is spent")
        if (models := self._models) is None:
            try:
                models = self._models = ModelFallback(
                    self._request, self._providers, self._run_usage, self._steps, self._deadline
                )
            except ProviderUnusable as error:
                return self._failure(turn.FAILURE_REASON_CONFIGURATION, str(error))
            models.open(await self._toolbox.open())
        self._requests += 1
        try:
            response = await models.ask(lambda response: self._usable(models, response))
        except ModelError as error:
            if isinstance(error, _Empty) and self._beside_calls:
                return Outcome(text=self._beside_calls)
            return self._failed(turn.FAILURE_REASON_MODEL, str(error))
        if response is None:
            return None
        if self._request.routing_only:
            return await self._route(response)
        if response.calls and self._must_answer:
            return self._failed(turn.FAILURE_REASON_MODEL, "the model kept repeating a call, and would not answer")
        if response.calls:
            return await self._use_tools(models, response)
        if response.paused:
            models.keep(Exchange(""))
            return None
        return await self._answer(models, response.text) if response.text else Outcome(text=self._beside_calls)

    def _usable(self, models: ModelFallback, response: Response) -> Response:
        if response.error:
            raise response.error
        if len(response.text) > REPLY_CHARS:
            raise ModelError(f"the response has more than {REPLY_CHARS} characters")
        if len(response.calls) > MAX_CALLS_IN_A_RESPONSE:
            raise ModelError(f"the response has more than {MAX_CALLS_IN_A_RESPONSE} tool calls")
        if self._request.routing_only:
            return response
        text = clean(response.text).strip()
        if self._ran_tools and _ECHO.fullmatch(text):
            # Asking for a real call here would invite the model to run a finished tool again.
            text = ""
        try:
            text = self._toolbox.output_filter.apply(text)
        except WrittenCall as fault:
            if response.calls:
                return response._replace(text="")
            models.tell(str(fault))
            raise ModelError("the model wrote a tool call as text", Fault.GARBLED) from None
        file_says_all = self._toolbox.files and not self._request.output_schema
        if not (
            text
            or response.calls
            or response.paused
            or (self._beside_calls and self._beside_calls_is_whole)
            or file_says_all
        ):
            if self._ran_tools:
                # A model that thinks it has finished stays silent however often it gets the same request.
                models.tell(f"Write your answer now, {'as JSON' if self._request.output_schema else 'in plain words'}.")
            raise _Empty
        return response._replace(text=text)

    async def _route(self, response: Response) -> Outcome:
        if isinstance(outcome := await self._toolbox.run(response.calls), Outcome):
            return outcome
        faults = self._toolbox.faults
        return Outcome(
            no_transfer=faults[-1].message if faults else f"The response did not call {tools.TRANSFER.name}."
        )

    async def _use_tools(self, models: ModelFallback, response: Response) -> Outcome | None:
        if self._request.tentative and self._toolbox.calls_integration(response.calls):
            return Outcome(needs_real_run=Empty())
        results = await self._toolbox.run(response.calls)
        if isinstance(results, Outcome):
            if results.HasField("human") and not results.human.farewell and not self._request.output_schema:
                results.human.farewell = response.text or (self._beside_calls if self._beside_calls_is_whole else "")
            return results
        if (fault := self._toolbox.mismatch) and (failure := self._spend_chance_to_mend(fault)):
            return failure
        if response.text:
            results[-1] = results[-1]._replace(text=f"{results[-1].text}\n\n({_UNDELIVERED})")
        models.keep(Exchange(response.text, results))
        self._ran_tools = True
        is_last = self._requests + 1 == self._request.allowance
        if not self._must_answer and self._toolbox.most_repeats >= (2 if is_last else MAX_REPEATS):
            self._must_answer = True
            models.take_tools_away(_ANSWER_NOW)
        await self._keep_text_beside_calls(response.text, results)
        return None

    async def _keep_text_beside_calls(self, text: str, results: list[ToolResult]) -> None:
        if (schema := self._request.output_schema) and text:
            text = "" if await text_mismatch_of(self._request.workspace, schema, unfenced(text)) else unfenced(text)
        if text:
            self._beside_calls, self._beside_calls_is_whole = text, True
        self._beside_calls_is_whole &= all(self._toolbox.tells_nothing(done.call) for done in results)
        # The text may say that something was done which was not.
        if any(done.failed and done.call.name != tools.HAND_TO_HUMAN.name for done in results):
            self._beside_calls = ""

    async def _answer(self, models: ModelFallback, text: str) -> Outcome | None:
        if not (schema := self._request.output_schema):
            return Outcome(text=text)
        text = unfenced(text)
        if not (fault := await text_mismatch_of(self._request.workspace, schema, text)):
            return Outcome(text=text)
        told = f"Your answer does not match the JSON Schema: {fault}\nAnswer again, with the JSON alone."
        models.keep(Exchange(text, told=clean(told)))
        return self._spend_chance_to_mend(fault)

    def _spend_chance_to_mend(self, fault: str) -> Outcome | None:
        if self._mended:
            return self._failure(turn.FAILURE_REASON_SCHEMA, f"the result does not match output_schema: {fault}")
        self._mended = True
        return None

    def _failure(self, reason: "turn.FailureReason.ValueType", message: str) -> Outcome:
        """A failure, with the model's error that led to it, if one did."""
        errors = self._models.errors if self._models else []
        return self._failed(reason, f"{message}; before that, {errors[-1]}" if errors else message)

    def _failed(self, reason: "turn.FailureReason.ValueType", message: str) -> Outcome:
        passing = self._models is not None and self._models.in_outage
        path = self._request.agent_path
        return Outcome(failure=turn.TurnError(reason=reason, message=clean(message), agent_path=path, passing=passing))
