"""Reads scenarios, and refuses whatever could pass without checking anything."""

import difflib
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from google.protobuf.message import Message

from repasse.internal.v1.scenario_pb2 import Expectation, Scenario, StandIn, Step
from repasse.v1.config_pb2 import Finding
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client.files.loader import LoadedFile, load_into
from ...team import agents
from ...team.folding import canonical, fold, fold_text
from ...team.message_templates import templates_for
from ...team.money import cents_in
from ...team.stages import matches
from ...team.tools import BUILT_IN
from ..failures import CommandError
from ..names import is_named
from .stand_ins import stand_ins_of
from .team_names import OWN_FIELDS, TeamNames, mcp_name

MAX_STEPS = 1_000
MAX_BURST = 40
_ENDINGS = (".yaml", ".yml", ".json")
_LONGEST_WAIT_DAYS = 730
_CRITERION_CHARS = 2_000
_OF_A_TURN = (
    "agent",
    "has",
    "lacks",
    "calls",
    "no_calls",
    "handed_over",
    "held",
    "awaits_approval",
    "silent",
    "window_closed",
    "template",
    "judge",
)
_OF_A_REPLY = ("has", "lacks", "judge", "template")
_WITHOUT_ARGUMENTS = {name for name, tool in BUILT_IN.items() if tool.hides_arguments}


@dataclass(frozen=True)
class Case:
    """A scenario that is fit to play. Its stages and fields are spelt as the CRM spells them."""

    path: Path
    scenario: Scenario
    team_names: TeamNames
    start: datetime | None
    loaded: LoadedFile

    def place(self, field: str) -> str:
        return f"{self.path}:{self.loaded.line_of(field)}"


def files_in(paths: Sequence[Path], workspace_file: Path) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [path]
        if path.is_dir():
            inside = sorted(
                file
                for file in path.rglob("*")
                if file.suffix.lower() in _ENDINGS
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
                and file.resolve() != workspace_file.resolve()
            )
            if not inside:
                raise CommandError(f"{path} holds no scenario; their names end in {', '.join(_ENDINGS)}")
        found |= {file.resolve(): file for file in inside}
    return list(found.values())


def read_case(path: Path, file: WorkspaceFile, judge_model: str | None) -> Case | list[tuple[int, Finding]]:
    """The case, or else its faults with their lines."""
    loaded = load_into(scenario := Scenario(), path, "`steps:`")
    if not loaded.faults:
        reader = _Reader(scenario, loaded)
        scenario.judge_model = judge_model or scenario.judge_model
        if (case := reader.read(path, file)) and not loaded.faults:
            return case
    return sorted(((loaded.line_of(fault.field), fault) for fault in loaded.faults), key=lambda pair: pair[0])


class _Reader:
    team_names: TeamNames
    _folder: Path

    def __init__(self, scenario: Scenario, loaded: LoadedFile) -> None:
        self._scenario, self._loaded = scenario, loaded
        self._stood_in = {stand_in.tool for stand_in in stand_ins_of(scenario)}

    def read(self, path: Path, file: WorkspaceFile) -> Case | None:
        scenario, ids = self._scenario, [root.id for root in file.agents]
        root = agents.find_root(file, scenario.root or ids[0])
        for field in _left_empty(scenario, "", self._loaded.lines):
            self._fault(field, "is empty, so it does nothing; fill it in or remove it")
        if not scenario.root and len(ids) > 1:
            self._fault("root", f"is required, as the file has several root agents: {', '.join(ids)}")
        elif root is None:
            self._unknown("root", scenario.root, "a root agent's id", ids)
        if self._loaded.faults or root is None:
            return None
        self._folder = path.parent
        self.team_names, scenario.name = TeamNames(file, root), scenario.name or path.stem
        for name in scenario.variables.keys() - root.variables.keys():
            self._unknown(f"variables.{name}", name, "one of the root's variables", root.variables)
        if scenario.judge_model and not all(scenario.judge_model.partition("/")):
            self._fault("judge_model", "takes PROVIDER/MODEL, such as anthropic/claude-haiku-5-5")
        self._contact()
        self._stand_ins("tools", scenario.tools)
        for index, step in enumerate(scenario.steps[:MAX_STEPS]):
            self._step(f"steps[{index}]", step)
        if not 0 < len(scenario.steps) <= MAX_STEPS:
            self._fault("steps", f"must list from 1 to {MAX_STEPS:,} steps")
        elif not scenario.steps[-1].HasField("expect"):
            self._fault(f"steps[{len(scenario.steps) - 1}]", "is the last step and checks nothing; give it an `expect`")
        return Case(path, scenario, self.team_names, self._start(), self._loaded)

    def _start(self) -> datetime | None:
        if not (written := self._scenario.start.strip()):
            return None
        with suppress(ValueError):
            day, _, time = written.replace("T", " ").partition(" ")
            start = datetime.fromisoformat(f"{day} {time.strip().zfill(5)}")
            if ":" in time and 2000 < start.year < 2199:
                return start.replace(tzinfo=start.tzinfo or agents.zone_of(self.team_names.file))
        self._fault(
            "start", f"expected a date and a time from 2001 to 2198, such as 2026-03-02 09:00, not {written[:40]!r}"
        )
        return None

    def _contact(self) -> None:
        contact = self._scenario.contact
        if contact.stage:
            contact.stage = self._stage("contact.stage", contact.stage)
        if contact.email:
            contact.email = self._fields("contact", {"email": contact.email}).get("email", "")
        fields = self._fields("contact.fields", dict(contact.fields))
        for key in fields.keys() & set(OWN_FIELDS):
            self._fault(f"contact.fields.{key}", f"write it as `contact.{key}`")
        contact.fields.clear()
        contact.fields.update(fields)

    def _step(self, at: str, step: Step) -> None:
        action = step.WhichOneof("action")
        if step.burst and (action or not 1 < len(step.burst) <= MAX_BURST):
            self._fault(f"{at}.burst", f"takes from 2 to {MAX_BURST} messages, in place of `say` or another action")
        if (action := action or ("say" if step.burst else None)) is None:
            self._fault(
                at,
                "needs one of say, burst, wait, staff, move, ai, approve and template; "
                "`expect` goes in the same item, with no '- '",
            )
            return
        if action == "wait" and not 0 < step.wait.ToMicroseconds() <= _LONGEST_WAIT_DAYS * 86_400_000_000:
            self._fault(f"{at}.wait", f"must be more than nothing, and at most {_LONGEST_WAIT_DAYS}d")
        if action == "move":
            step.move = self._stage(f"{at}.move", step.move)
        for name in ("quoting", "file"):
            if getattr(step, name) and action != "say":
                self._fault(f"{at}.{name}", "goes with `say`")
        if step.file and not (self._folder / step.file).is_file():
            self._fault(f"{at}.file", f"there is no file {step.file[:200]!r} beside the scenario")
        self._template(f"{at}.template", step.template)
        written = {field.name for field, _ in step.expect.ListFields()}
        if action not in ("say", "wait", "approve"):
            for name in written.intersection(_OF_A_TURN):
                self._fault(f"{at}.expect.{name}", f"checks nothing, as no agent answers `{action}`; add a `wait` step")
        if action != "wait" and "window_closed" in written:
            self._fault(f"{at}.expect.window_closed", "goes with `wait`, as the window stops only follow-ups")
        for name in written.intersection(_OF_A_REPLY) if step.expect.silent else ():
            self._fault(f"{at}.expect.{name}", "needs a reply, and `silent: true` expects none")
        self._stand_ins(f"{at}.tools", step.tools)
        self._expectation(f"{at}.expect", step.expect)

    def _expectation(self, at: str, expect: Expectation) -> None:
        team_names = self.team_names
        if expect.agent and not any(is_named(path, expect.agent) for path in team_names.speakers):
            self._unknown(
                f"{at}.agent", expect.agent, "an agent that answers", [path[-1] for path in team_names.speakers]
            )
        if fold(expect.stage) == "*":
            self._fault(f"{at}.stage", "fits every stage, so it checks nothing")
        elif expect.stage and not any(matches(expect.stage, stage) for stage in team_names.stages):
            self._stage(f"{at}.stage", expect.stage)
        self._template(f"{at}.template", expect.template)
        try:
            cents_in(expect.value or "0")
        except ValueError as error:
            self._fault(f"{at}.value", str(error))
        if expect.fields:
            fields = self._fields(f"{at}.fields", dict(expect.fields))
            expect.fields.clear()
            expect.fields.update(fields)
        known = [*team_names.built_in_tools, *team_names.outside_tools, *filter(team_names.is_outside, self._stood_in)]
        for name, calls in (("calls", expect.calls), ("no_calls", expect.no_calls)):
            for index, call in enumerate(calls):
                if call.tool not in known:
                    self._unknown(f"{at}.{name}[{index}]", call.tool, "a tool of this team, or of a stand-in", known)
                self._arguments(f"{at}.{name}[{index}].arguments", call.tool, call.arguments)
        if expect.judge and not self._scenario.judge_model:
            self._fault(f"{at}.judge", "needs a model; set `judge_model: PROVIDER/MODEL`, or add --judge-model")
        if len(expect.judge) > _CRITERION_CHARS:
            self._fault(f"{at}.judge", f"has more than {_CRITERION_CHARS:,} characters; shorten it")

    def _stand_ins(self, field: str, stand_ins: Sequence[StandIn]) -> None:
        for index, stand_in in enumerate(stand_ins):
            at, tool = f"{field}[{index}]", stand_in.tool
            if not self.team_names.is_outside(tool):
                others = [f"{access.name}__TOOL" for access in self.team_names.grants if not access.allow]
                known = [
                    *self.team_names.outside_tools,
                    *others,
                    *filter(self.team_names.is_outside, [_as_called(tool)]),
                ]
                self._unknown(f"{at}.tool", tool, "an HTTP or MCP tool of this team", known)
            if stand_in.WhichOneof("answer") is None:
                self._fault(at, "needs `returns` or `fails`")
            if (stand_in.description or stand_in.parameters) and tool in self.team_names.http_tools:
                self._fault(at, "an HTTP tool's `description` and `parameters` are the workspace file's; remove these")
            elif stand_in.parameters and self._object(f"{at}.parameters", stand_in.parameters).get("type") != "object":
                self._fault(f"{at}.parameters", "must be a JSON Schema with `type: object`")
            self._arguments(f"{at}.arguments", tool, stand_in.arguments)

    def _arguments(self, at: str, tool: str, text: str) -> None:
        if not text:
            return
        if tool in _WITHOUT_ARGUMENTS:
            self._fault(at, f"cannot be checked, as the trail does not keep those of {tool}")
        declared = self.team_names.arguments_of(tool)
        for name in self._object(at, text):
            if declared is not None and name not in declared:
                self._unknown(at, name, f"an argument of {tool}", declared)

    def _object(self, at: str, text: str) -> dict[str, object]:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), dict) and value:
                return value
        self._fault(at, "expected a map with something in it, such as {name: value}")
        return {}

    def _template(self, at: str, name: str) -> None:
        if name and name not in (known := templates_for(self.team_names.file, self.team_names.root, None)):
            self._unknown(at, name, "a template of the root's connections", known)

    def _stage(self, at: str, name: str) -> str:
        if (found := canonical(name, self.team_names.stages)) is None:
            self._unknown(at, name, "a stage of the root's funnel", self.team_names.stages)
        return found or name

    def _fields(self, at: str, written: dict[str, str]) -> dict[str, str]:
        fields = {}
        for name, value in written.items():
            if (key := self.team_names.field_key(name)) is None:
                known = [*(field.key for field in self.team_names.file.contact_fields), *OWN_FIELDS]
                self._unknown(f"{at}.{name}", name, "a contact's field", known)
                continue
            try:
                fields[key] = self.team_names.spelling(key, value)
            except ValueError as error:
                self._fault(f"{at}.{name}", str(error))
        return fields

    def _unknown(self, at: str, name: str, what: str, known: Collection[str]) -> None:
        by_key = {fold(one): one for one in known}
        if nearest := difflib.get_close_matches(fold(name), by_key, n=1):
            mend = f"did you mean `{by_key[nearest[0]]}`?"
        else:
            mend = f"use one of: {', '.join(list(by_key.values())[:30])}" if known else "there is none"
        self._fault(at, f"{name[:100]!r} is not {what}; {mend}")

    def _fault(self, field: str, message: str) -> None:
        self._loaded.faults.append(Finding(field=field, message=message))


def _as_called(tool: str) -> str:
    server, _, name = tool.partition("__")
    return mcp_name(server, name)


def _left_empty(message: Message, at: str, written: Collection[str]) -> Iterator[str]:
    """In a workspace file a key with no value is unset. Here it would be an expectation that always holds."""
    filled = {field.name: value for field, value in message.ListFields()}
    for field in message.DESCRIPTOR.fields:
        if (path := f"{at}.{field.name}".lstrip(".")) not in written or field.name in ("returns", "fails"):
            continue
        value = filled.get(field.name)
        is_list = value is not None and field.is_repeated and not hasattr(value, "items")
        parts = [(f"{path}[{index}]", item) for index, item in enumerate(value or ())] if is_list else [(path, value)]
        for place, part in parts:
            if part is None or (isinstance(part, str) and not fold_text(part[:1_000])):
                yield place
            elif isinstance(part, Message) and field.name != "wait":
                yield from list(_left_empty(part, place, written)) or ([] if part.ListFields() else [place])
