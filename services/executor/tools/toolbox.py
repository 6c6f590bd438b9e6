"""One run's tools, and what they add to its prompt."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import cast

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import Outcome, RunRequest, ToolAnswer
from repasse.v1.turn_pb2 import CAUSE_KIND_AWAITS_APPROVAL, CAUSE_KIND_CALL_UNFINISHED, Cause, ReplyAttachment
from repasse.v1.workspace_pb2 import FACT_CHECK_OFF

from ...runtime.outside.failures import CallFailed
from ...team import tools
from ...team.stand_ins import NoStandIn
from ...team.templates import as_text
from ..checks.sources import Sources
from ..knowledge.search import KnowledgeSearcher
from ..models.dialogue import Call, Prompt, ToolResult, paragraphs
from ..models.meter import RunUsage
from ..steps import StepRecorder
from ..text import clean, parse_arguments
from .crm import CRM_TOOLS, crm_tool, opt_out_tool
from .deal import DealMoves
from .final import STAY_SILENT, exit_loop_tool, hand_to_human_tool, transfer_tool
from .http import http_tools
from .integrations.access import Integrations
from .knowledge import knowledge_tool, unanswered_tool
from .mcp import mcp_tools
from .output_filter import OutputFilter
from .outside_calls import OutsideCalls
from .reply import choices_tool, file_tool
from .schedule import Reminders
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
        self._mcp_instructions = ""
        self.output_filter = OutputFilter(request, self._tools)
        self.outside = OutsideCalls(request, steps)
        self._repeats = Counter[tuple[str, str]]()
        self._last_asked: set[tuple[str, str]] = set()
        self.changes: list[CrmChange] = []
        self.reminders = Reminders(request)
        self.files: list[ReplyAttachment] = []
        self.faults: list[ToolError] = []
        """Those of the last response's calls."""
        self.last_results: list[ToolResult] = []
        """Of the calls that ran in the response that ended the run, which the model has not been told."""

    async def open(self) -> Prompt:
        request = self._request
        stable = [request.instruction]
        if request.targets:
            self._add([transfer_tool(request)])
        if not request.routing_only:
            built_in = self._built_in_tools()
            self._add([tool for tool in built_in if tool.traits.reserved])
            # A workspace's own tools come before the others, and so keep their names.
            self._add(http_tools(request, self._integrations, self.outside))
            if request.mcp_servers:
                spare = sum(not tool.traits.reserved for tool in built_in)
                found, self._mcp_instructions, lacking = await mcp_tools(
                    request, self._integrations, self._steps, self.outside, self._tools, spare
                )
                self._add(found)
                stable += self._mcp_instructions, lacking
            self._add(built_in)
            if request.skills:
                stable.append(skill_listing(request.skills))
            if request.output_schema:
                stable.append(f"Your answer must be JSON alone, matching this JSON Schema:\n{request.output_schema}")
        return Prompt(
            request,
            instruction=paragraphs(*stable),
            tools=[tool.spec for tool in self._tools.values()],
            summary=request.summary,
            history=request.history,
            input=request.input,
            handed=request.handed,
            situation=request.situation,
            cached_messages=request.cached_messages,
        )

    def close(self) -> None:
        """Its tools refer back to it, which would keep the request and its files until a garbage collection."""
        self._tools.clear()

    def descriptions(self) -> list[str]:
        """What the model has been told of its tools and skills."""
        specs = [tool.spec for tool in self._tools.values()]
        skills = [skill.description for skill in self._request.skills]
        told = [*(spec.description for spec in specs), *(as_text(spec.parameters) for spec in specs)]
        return [*skills, *told, self._mcp_instructions]

    def for_run(self, request: RunRequest) -> "Toolbox":
        return Toolbox(request, self._steps, self._integrations, self._searcher, self._run_usage)

    @property
    def most_repeats(self) -> int:
        """How often the model has made its most frequent call."""
        return max(self._repeats.values(), default=0)

    async def call_approved(self, arguments: str) -> ToolAnswer:
        """For a request that holds one tool."""
        await self.open()
        if not self._tools:
            return ToolAnswer(text="The tool is not available.", failed=True)
        try:
            (result,) = cast(list[ToolResult], await self.run([Call("", next(iter(self._tools)), arguments)]))
        except NoStandIn:
            return ToolAnswer(text="The call has no stand-in.", failed=True)
        return ToolAnswer(text=result.text, failed=result.failed)

    def calls_integration(self, calls: Sequence[Call]) -> bool:
        return any(call.name in self._tools and self._tools[call.name].outside for call in calls)

    def tells_nothing(self, call: Call) -> bool:
        """Whether a model can have written its whole answer before it saw this call's result."""
        return call.name in self._tools and self._tools[call.name].traits.only_records

    async def run(self, calls: Sequence[Call]) -> Outcome | list[ToolResult]:
        """Runs a response's calls: outside ones first, and last those that end the run, of which one wins."""
        self.faults, self.last_results, self.outside.undone = [], [], ""
        asked = {(call.name, "".join(call.arguments.split())) for call in calls}
        self._repeats.update(asked)
        self.outside.repeating, self._last_asked = asked == self._last_asked, asked
        results: dict[int, ToolResult] = {}
        for index, call in sorted(enumerate(calls), key=lambda item: self._lateness(item[1])):
            result = await self._run(call)
            if isinstance(result, Outcome):
                self.last_results = list(results.values())
                return result
            results[index] = result
        return [results[index] for index in range(len(calls))]

    @property
    def mismatch(self) -> str | None:
        """How the last response's `exit_loop` failed the `output_schema`, if it did."""
        return next((str(fault) for fault in self.faults if isinstance(fault, ResultMismatch)), None)

    def _add(self, added: Sequence[Tool]) -> None:
        for tool in added:
            self._tools.setdefault(tool.spec.name, tool)

    def _built_in_tools(self) -> list[Tool]:
        request, granted = self._request, set(self._request.built_in_tools)
        builders: dict[str, Callable[[], Tool]] = {
            tools.EXIT_LOOP.name: lambda: exit_loop_tool(request, self.output_filter),
            tools.HAND_TO_HUMAN.name: lambda: hand_to_human_tool(self.output_filter),
            tools.LOAD_SKILL.name: lambda: skill_tool(request.skills),
            tools.SEARCH_KNOWLEDGE.name: lambda: knowledge_tool(request, self._searcher, self._run_usage, self._steps),
            tools.NOTE_UNANSWERED.name: lambda: unanswered_tool(self._steps),
            tools.OPT_OUT.name: lambda: opt_out_tool(request, self.changes),
            tools.SCHEDULE.name: self.reminders.schedule_tool,
            tools.CANCEL_FOLLOW_UP.name: self.reminders.cancel_tool,
            tools.STAY_SILENT.name: lambda: STAY_SILENT,
            tools.CHOICES.name: lambda: choices_tool(self.output_filter),
            tools.SEND_FILE.name: lambda: file_tool(request, self.files),
        }
        deal = DealMoves(request, self.reminders, self._has_source)
        return [
            crm_tool(name, request, self.changes, deal) if name in CRM_TOOLS else builders[name]()
            for name in tools.BUILT_IN
            if name in granted
        ]

    def _has_source(self, amount: str) -> bool:
        check, answers = self._request.check, [*self._request.answers, *self.outside.answers]
        return check.checks.facts == FACT_CHECK_OFF or not Sources(check, self.descriptions, answers).unsourced(amount)

    def _lateness(self, call: Call) -> tuple[bool, bool, bool]:
        tool = self._tools.get(call.name)
        return (tool.traits.ends_run, tool.runs_late, not tool.outside) if tool else (False, False, False)

    async def _run(self, call: Call) -> Outcome | ToolResult:
        start, tool = time.perf_counter(), self._tools.get(call.name)
        traits = tool.traits if tool else None
        try:
            if traits is tools.CHOICES and (self.faults or self.outside.undone):
                # Its words were written blind, and may say that something was done which was not.
                raise ToolError("Nothing was delivered, as another call failed. Mend that first, or change your reply.")
            if traits and traits.presumes_success:
                self.outside.refuse_after_a_failure()
            result = await self._call(tool, call.arguments)
        except ToolError as fault:
            self.faults.append(fault)
            # A tool that is missing may be one whose server is away.
            if tool is None or tool.outside:
                self.outside.undone = self.outside.undone or call.name[:100]
            told = clean(f"Error: {fault}")
            shown = f"Error: {fault.message}" if traits and traits.hides_arguments else told
            self._steps.tool_call(start, traits, call, shown, failed=True, cause=fault.cause)
            return ToolResult(call, told, failed=True)
        except (asyncio.CancelledError, NoStandIn):
            told, why = "The run ended before the tool answered.", Cause(kind=CAUSE_KIND_CALL_UNFINISHED)
            self._steps.tool_call(start, traits, call, told, failed=True, cause=why)
            raise
        told = "" if isinstance(result, Outcome) else paragraphs(clean(result)) or "The tool returned nothing."
        waits = Cause(kind=CAUSE_KIND_AWAITS_APPROVAL) if result is tools.AWAITS_APPROVAL else None
        self._steps.tool_call(start, traits, call, told, failed=False, cause=waits)
        if tool and not tool.outside and not tool.traits.ends_run:
            self.outside.keep(ToolAnswer(tool=call.name, text=told if tool.traits.gives_facts else ""))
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
            raise ToolError.of(failure) from None
