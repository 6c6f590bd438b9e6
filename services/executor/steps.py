"""Records what a run does, as trail steps and as metrics."""

import time
from collections.abc import Iterable, Sequence
from functools import cache

from prometheus_client import Counter, Histogram

from repasse.internal.v1.executor_pb2 import RunRequest, RunResponse
from repasse.v1.turn_pb2 import (
    REMARK_KIND_OUTAGE,
    Cause,
    KnowledgeSearch,
    ModelCall,
    RemarkKind,
    Source,
    ToolCall,
    TrailStep,
)

from ..runtime.telemetry import SECONDS_BUCKETS
from ..runtime.times import duration
from ..team import limits
from ..team.causes import remark_of
from ..team.prices import Usage
from ..team.tools import BUILT_IN, BuiltIn
from .checks.facts import facts_in
from .models.dialogue import Call, Exchange, ModelError, Prompt
from .models.meter import RunUsage
from .models.prompt_text import shown
from .text import clean

_MODEL_CALLS = Counter(
    "repasse_model_calls",
    "Requests to models, retries included. `outcome` is `ok`, `error`, `timeout` or `cancelled`",
    ["provider", "outcome"],
)
_MODEL_SECONDS = Histogram("repasse_model_seconds", "Time of a model request", ["provider"], buckets=SECONDS_BUCKETS)
_MODEL_TOKENS = Counter(
    "repasse_model_tokens",
    "Tokens that providers reported. `kind` is `input` or `output`, or one of these parts of `input`: `cached_input`,"
    " `cache_write` or `audio_input`",
    ["provider", "kind"],
)
_TOOL_CALLS = Counter(
    "repasse_tool_calls",
    "Tool calls that models made. `outcome` is `ok` or `error`. `kind` is `transfer`, `crm`, `http`, `mcp`, "
    "`knowledge`, `skill`, `exit_loop`, `hand_to_human`, `stay_silent`, `offer_choices`, `file`, `schedule` or "
    "`unknown`",
    ["kind", "outcome"],
)


# Looking labels up costs several times as much as counting.
_model_calls, _model_seconds = cache(_MODEL_CALLS.labels), cache(_MODEL_SECONDS.labels)
_model_tokens, _tool_calls = cache(_MODEL_TOKENS.labels), cache(_TOOL_CALLS.labels)


class StepRecorder:
    """`start` is a reading of `time.perf_counter`."""

    def __init__(self, request: RunRequest, run_usage: RunUsage) -> None:
        self._request, self._run_usage = request, run_usage
        self._event = RunResponse()
        self._prompt = ""

    def asking(self, prompt: Prompt, exchanges: Sequence[Exchange]) -> None:
        """Notes what the next model call is sent."""
        if self._request.show_prompts:
            self._prompt = clean(shown(prompt, exchanges))

    def take(self) -> RunResponse:
        """The steps since the last time, as an event."""
        event, self._event = self._event, RunResponse()
        return event

    def model_call(self, model: str, start: float, usage: Usage, outcome: str, error: ModelError | None = None) -> None:
        seconds = time.perf_counter() - start
        call = ModelCall(
            model=model,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cached_input_tokens=usage.cached_input,
            error=_cut(str(error)) if error else "",
            passing=error is not None and error.passing,
            refusal=error.refusal if error else "",
            prompt=self._prompt,
            cost_micros=self._run_usage.take_micros(),
        )
        self._add(duration=duration(seconds), model_call=call)
        provider = model.partition("/")[0].lower()
        _model_calls(provider, outcome).inc()
        _model_seconds(provider).observe(seconds)
        for kind, tokens in zip(usage._fields, usage, strict=True):
            if tokens:
                _model_tokens(provider, kind).inc(tokens)

    def tool_call(
        self, start: float, tool: BuiltIn | None, call: Call, result: str, *, failed: bool, cause: Cause | None = None
    ) -> None:
        kind = tool.kind if tool else "unknown"
        _tool_calls(kind, "error" if failed else "ok").inc()
        # The router writes the step of a valid transfer, with its reason.
        if failed or kind != "transfer":
            arguments = (
                "" if (traits := tool or BUILT_IN.get(call.name)) and traits.hides_arguments else _cut(call.arguments)
            )
            step = ToolCall(tool=_cut(call.name), arguments=arguments, result=_cut(result), failed=failed, cause=cause)
            if len(result) > limits.TRAIL_TEXT and tool and tool.gives_facts:
                facts = (fact.written for fact in facts_in(result) if fact.key or fact.kind != "count")
                step.facts = "\n".join(dict.fromkeys(facts))
            self._add(duration=duration(time.perf_counter() - start), tool_call=step)

    def search(self, query: str, sources: Iterable[Source]) -> None:
        self._add(knowledge_search=KnowledgeSearch(query=_cut(query), sources=sources))

    def outage(self, about: str | Cause) -> None:
        self.remark(REMARK_KIND_OUTAGE, about)

    def remark(self, kind: "RemarkKind.ValueType", about: str | Cause) -> None:
        self._add(remark=remark_of(kind, _cut(about) if isinstance(about, str) else about))

    def _add(self, **fields: object) -> TrailStep:
        return self._event.steps.add(agent=self._request.agent, agent_path=self._request.agent_path, **fields)


def _cut(text: str) -> str:
    return clean(text[: limits.TRAIL_TEXT])
