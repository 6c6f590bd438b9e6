"""One run's tools, and what they add to its prompt."""

import asyncio
import time
from collections.abc import Sequence

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.v1.router_pb2 import ScheduledFollowUp
from repasse.v1.turn_pb2 import ReplyAttachment

from ...runtime.outside.failures import CallFailed
from ..knowledge.search import KnowledgeSearcher
from ..models.dialogue import Call, Prompt, ToolResult, paragraphs
from ..models.meter import RunUsage
from ..steps import StepRecorder
from ..text import clean, parse_arguments
from .crm import crm_tools, opt_out_tool
from .final import STAY_SILENT, final_tools
from .http import http_tools
from .integrations.access import Integrations
from .knowledge import knowledge_tool
from .mcp import mcp_tools
from .output_filter import OutputFilter
from .reply import choices_tool, file_tool
from .schedule import schedule_tool
from .skills import skill_listing, skill_tool
from .tool import ResultMismatch, Tool, ToolError


class Toolbox:
    def __init__(
        self,
        request: RunRequest,
        steps: StepRecorder,
        integrations: Integrations,
        searcher: KnowledgeSearcher,
        run_usage: RunUsage,
    ) -> None:
        self._request, self._steps, self._integrations, self._searcher = request, steps, integrations, searcher
        self._run_usage = run_usage
        self._tools: dict[str, Tool] = {}
        self.output_filter = OutputFilter(request, self._tools)
        self.changes: list[CrmChange] = []
        self.follow_ups: list[ScheduledFollowUp] = []
        self.files: list[ReplyAttachment] = []
        self.faults: list[ToolError] = []
        """Those of the last response's calls."""

    async def open(self) -> Prompt:
        request = self._request
        stable = [request.instruction]
        self._add(final_tools(request, self.output_filter))
        if not request.routing_only:
            self._add(crm_tools(request, self.changes))
            if request.skills:
                self._add([skill_tool(request.skills)])
                stable.append(skill_listing(request.skills))
            if request.knowledge:
                self._add([knowledge_tool(request, self._searcher, self._run_usage, self._steps)])
            if request.http_tools:
                self._add(http_tools(request, self._integrations))
            yielding = self._yielding_tools()
            if request.mcp_servers:
                self._add(await mcp_tools(request, self._integrations, self._steps, self._tools, len(yielding)))
            self._add(yielding)
            if request.output_schema:
                stable.append(f"Your answer must be JSON alone, matching this JSON Schema:\n{request.output_schema}")
        specs = [tool.spec for tool in self._tools.values()]
        return Prompt(request, paragraphs(*stable), request.situation, specs, request.history, request.input)

    def calls_integration(self, calls: Sequence[Call]) -> bool:
        return any(call.name in self._tools and self._tools[call.name].is_integration for call in calls)

    def tells_nothing(self, call: Call) -> bool:
        """Whether a model can have written its whole answer before it saw this call's result."""
        return call.name in self._tools and self._tools[call.name].kind in ("crm", "schedule", "file", "hand_to_human")

    async def run(self, calls: Sequence[Call]) -> Outcome | list[ToolResult]:
        """Runs a response's calls in order, but those that end the run last. The first valid one of those wins."""
        self.faults = []
        results = {}
        for index, call in sorted(enumerate(calls), key=lambda item: self._lateness(item[1])):
            result = await self._run(call)
            if isinstance(result, Outcome):
                return result
            results[index] = result
        return [results[index] for index in range(len(calls))]

    @property
    def mismatch(self) -> str | None:
        """How the last response's `exit_loop` failed the `output_schema`, if it did."""
        return next((str(fault) for fault in self.faults if isinstance(fault, ResultMismatch)), None)

    def _add(self, tools: Sequence[Tool]) -> None:
        for tool in tools:
            self._tools.setdefault(tool.spec.name, tool)

    def _yielding_tools(self) -> list[Tool]:
        """The built-in tools whose names a workspace's own may have, and then keeps."""
        request = self._request
        return [
            *([opt_out_tool(request, self.changes)] if request.opt_out else []),
            *([schedule_tool(request, self.follow_ups)] if request.schedule else []),
            *([STAY_SILENT] if request.stay_silent else []),
            *([choices_tool(self.output_filter)] if request.offer_choices else []),
            *([file_tool(request, self.files)] if request.files else []),
        ]

    def _lateness(self, call: Call) -> tuple[bool, bool]:
        tool = self._tools.get(call.name)
        return (tool.ends_run, tool.runs_late) if tool else (False, False)

    async def _run(self, call: Call) -> Outcome | ToolResult:
        start, tool = time.perf_counter(), self._tools.get(call.name)
        kind = tool.kind if tool else "unknown"
        try:
            if kind == "offer_choices" and self.faults:
                # Its words were written blind, and may say that something was done which was not.
                raise ToolError("Nothing was delivered, as another call failed. Mend that first, or change your reply.")
            result = await self._call(tool, call.arguments)
        except ToolError as fault:
            self.faults.append(fault)
            told = clean(f"Error: {fault}")
            self._steps.tool_call(start, kind, call, told, failed=True)
            return ToolResult(call, told, failed=True)
        except asyncio.CancelledError:
            self._steps.tool_call(start, kind, call, "The run ended before the tool answered.", failed=True)
            raise
        told = "" if isinstance(result, Outcome) else paragraphs(clean(result)) or "The tool returned nothing."
        self._steps.tool_call(start, kind, call, told, failed=False)
        return result if isinstance(result, Outcome) else ToolResult(call, told, failed=False)

    async def _call(self, tool: Tool | None, arguments: str) -> str | Outcome:
        if tool is None:
            others = f"Your tools are: {', '.join(self._tools)}." if self._tools else "You have none: answer in text."
            raise ToolError(f"You have no such tool. {others}")
        try:
            parsed = parse_arguments(arguments)
        except ValueError as error:
            raise ToolError("The arguments must be a JSON object.", f"But {error}") from None
        try:
            return await tool.run(parsed)
        except CallFailed as failure:
            raise ToolError(f"The call failed: {failure}.") from None
