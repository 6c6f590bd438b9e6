"""The `scripted` provider, which replays a rule from the workspace file in place of a model."""

import asyncio
import json
import re
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.workspace_pb2 import Script, ScriptRule

from ...runtime.times import seconds_in
from ...team import tools
from ...team.folding import fold, fold_text
from ...team.prices import Usage
from ...team.prompt_tags import without_asides
from ...team.stages import matches
from ...team.templates import render
from .dialogue import Call, ModelError, Response, ToolResult, local_now, paragraphs
from .meter import ModelUsage

_DAYS = re.compile(r"days\.([0-9]{1,3})")
_READ_CHARS = 10_000
"""Of a long input a script reads so much at each end, since folding it all would hold up other runs."""


class ScriptedDialogue:
    def __init__(self, request: RunRequest, script: Script, model_usage: ModelUsage) -> None:
        self._request, self._script, self._model_usage = request, script, model_usage
        text = without_asides(paragraphs(request.input, request.handed))
        said = fold_text(text if len(text) <= 2 * _READ_CHARS else f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}")
        self._rule = next((rule for rule in script.rules if _applies(rule, request, said)), None)
        self._calls = _calls_of(self._rule, request) if self._rule else []
        self._faults: list[str] = []

    async def ask(self) -> Response:
        request, rule = self._request, self._rule
        self._model_usage.start_request().used(Usage())
        if rule is None:
            where = f" in the stage {request.stage!r}" if request.stage else ""
            raise ModelError(f"no rule of the script {self._script.name!r} matches {request.agent!r}{where}")
        if delay := seconds_in(rule.delay):
            await asyncio.sleep(delay)
        if self._calls:
            return Response(calls=self._calls.pop(0))
        sent_a_file = not self._faults and any(call.tool == tools.SEND_FILE.name for call in rule.calls)
        if not rule.say.strip() and not request.routing_only and not sent_a_file:
            cause = f"the rule of the script {self._script.name!r} has no `say` for {request.agent!r} to end with."
            raise ModelError(" ".join([cause, *self._faults]))
        return Response(rule.say)

    def keep(self, results: Sequence[ToolResult] = ()) -> None:
        self._faults += [f"{done.call.name} failed: {done.text}" for done in results if done.failed]

    def recall(self, text: str, results: Sequence[ToolResult]) -> None:
        """A script that stands in for a model repeats no tool that the model has run."""
        done = {result.call.name for result in results if not result.failed}
        self._calls = [left for calls in self._calls if (left := [call for call in calls if call.name not in done])]

    def tell(self, text: str) -> None:
        """A script does not listen."""


def _applies(rule: ScriptRule, request: RunRequest, said: str) -> bool:
    return (
        (not rule.agent or fold(rule.agent) == fold(request.agent))
        and (not rule.contains or any(fold_text(text) in said for text in rule.contains))
        and (not rule.stages or any(request.stage and matches(pattern, request.stage) for pattern in rule.stages))
    )


def _calls_of(rule: ScriptRule, request: RunRequest) -> list[list[Call]]:
    """The calls of each response that comes before `say`."""
    calls = [Call("", call.tool, render(call.arguments, partial(_value_of, request))) for call in rule.calls]
    responses = [calls] if calls else []
    if rule.transfer_to:
        arguments = json.dumps({"agent_name": rule.transfer_to}, ensure_ascii=False)
        responses.append([Call("", tools.TRANSFER.name, arguments)])
    return responses


def _value_of(request: RunRequest, key: str) -> str:
    """What a model would read in its prompt. Any other key stays as it is written."""
    if days := _DAYS.fullmatch(key):
        return f"{local_now(request) + timedelta(days=int(days[1])):%Y-%m-%d}"
    return request.contact_files[-1] if key == "file" and request.contact_files else "{{" + key + "}}"
