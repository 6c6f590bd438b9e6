"""Reads the labelled messages of `repasse eval`, from CSV or JSON Lines."""

import csv
import difflib
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path

from repasse.v1.router_pb2 import AUTHOR_AGENT, AUTHOR_CONTACT, Message
from repasse.v1.workspace_pb2 import Agent

from ..extraction import Unreadable
from ..extraction.decoding import text_in
from ..team.folding import canonical, words
from .names import agent_paths, is_named
from .terminal import shortened

_NAMES = {
    "message": ("message", "mensagem", "text", "texto"),
    "expected": ("expected", "esperado", "expected agent", "agente esperado", "agent", "agente", "label", "rotulo"),
    "history": ("history", "historico"),
    "stage": ("stage", "etapa"),
}
_COLUMNS = {name: column for column, names in _NAMES.items() for name in names}
_CONTACT = ("contact", "contato", "cliente", "lead", "user")
_ANY_AGENT = ("agent", "agente", "assistant", "assistente")
_SEPARATORS = ";,\t|"
_MAX_TITLE_ROWS = 20
_MAX_HISTORY = 499

Record = dict[str, object]


@dataclass(frozen=True)
class Case:
    line: int
    messages: Sequence[Message]
    """The history, and then the message to route."""
    expected: str
    """The agent's path, as in `RouteResponse.agent_path`."""
    stage: str


@dataclass
class Cases:
    cases: list[Case] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line."""
    ignored: set[str] = field(default_factory=set)
    """Columns that mean nothing here, such as an id or a comment."""


class _Unreadable(Exception):
    """Reading cannot go on. Its arguments are the line and the cause."""


def read_cases(path: Path, root: Agent, stages: Sequence[str]) -> Cases:
    """Checks every label and stage against the team, so that no model call is spent on a faulty file."""
    found, paths = Cases(), list(agent_paths(root))
    try:
        text = _text_of(path)
        for line, row in _json_rows(text) if text.lstrip().startswith("{") else _csv_rows(text):
            try:
                found.cases.append(_case(line, _record(row, found.ignored), paths, stages))
            except ValueError as error:
                found.faults.append((line, str(error)))
    except _Unreadable as error:
        found.faults.append(error.args)
    if not (found.cases or found.faults):
        found.faults.append((1, "the file has no cases"))
    return found


def _text_of(path: Path) -> str:
    try:
        return text_in(path.read_bytes())
    except Unreadable as why:
        raise _Unreadable(1, f"the file {why}") from None


def _json_rows(text: str) -> Iterator[tuple[int, list[tuple[str, object]]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too large")
                raise _Unreadable(number, f"not JSON ({cause}); write one whole object on each line") from None
            if not isinstance(row, dict):
                raise _Unreadable(number, "not a JSON object; write one on each line")
            yield number, list(row.items())


def _csv_rows(text: str) -> Iterator[tuple[int, list[tuple[str, object]]]]:
    lines = io.StringIO(text, newline=None).readlines()
    separator, start = _find_header(lines)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        header = next(reader)
        line = start + reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise _Unreadable(line, f"more cells than the header has; quote a text that holds {separator!r}")
            if any(cell.strip() for cell in cells) and cells != header:
                yield line, list(zip_longest(header, cells, fillvalue=""))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise _Unreadable(line, f"cannot be read as CSV ({error}); check its quotes") from None


def _find_header(lines: Sequence[str]) -> tuple[str, int]:
    """The separator, and the index of the first line that names the two required columns."""
    for index, line in enumerate(islice(lines, _MAX_TITLE_ROWS)):
        for separator in _SEPARATORS:
            if {"message", "expected"} <= {_column(cell) for cell in line.split(separator)}:
                return separator, index
    raise _Unreadable(
        1, "no header row with `message` (or `mensagem`) and `expected` (or `esperado`), and no JSON object per line"
    )


def _column(name: str) -> str | None:
    return _COLUMNS.get(" ".join(words(name)))


def _record(row: Sequence[tuple[str, object]], ignored: set[str]) -> Record:
    record: Record = {}
    for name, value in row:
        if (column := _column(name)) in record:
            raise ValueError(f"two columns give `{column}`; keep one")
        if column:
            record[column] = value
        elif name.strip():
            ignored.add(name.strip())
    return record


def _case(line: int, record: Record, paths: Sequence[tuple[str, ...]], stages: Sequence[str]) -> Case:
    message, expected, stage = (_text(record, column) for column in ("message", "expected", "stage"))
    for column, value in (("message", message), ("expected", expected)):
        if not value:
            raise ValueError(f"{column}: is empty")
    named = ["/".join(path) for path in paths if is_named(path, expected)]
    if not named:
        raise ValueError(f"expected: {_unknown('agent', expected, [path[-1] for path in paths])}")
    if len(named) > 1:
        raise ValueError(f"expected: several agents are called {expected!r}; write one of {', '.join(named)}")
    if stage and not canonical(stage, stages):
        raise ValueError(f"stage: {_unknown('stage', stage, stages)}")
    history = _history(record.get("history") or "", [path[-1] for path in paths])
    messages = [*history, Message(author=AUTHOR_CONTACT, text=message)]
    return Case(line, messages, named[0], canonical(stage, stages) or "")


def _text(record: Record, column: str) -> str:
    value = record.get(column)
    if isinstance(value, list | dict):
        raise ValueError(f"{column}: must be text")
    return "" if value is None else str(value).strip()


def _history(value: object, agents: Sequence[str]) -> list[Message]:
    """Each line is `SPEAKER: text`."""
    lines = value.split("\n") if isinstance(value, str) else value
    if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
        raise ValueError('history: must be text, or a list such as ["contact: Oi", "AGENT: Olá"]')
    history: list[Message] = []
    for line in filter(str.strip, lines):
        speaker, _, text = (piece.strip() for piece in line.partition(":"))
        agent = canonical(speaker, agents)
        if text and (agent or canonical(speaker, _ANY_AGENT)):
            history.append(Message(author=AUTHOR_AGENT, agent=agent or "", text=text))
        elif text and canonical(speaker, _CONTACT):
            history.append(Message(author=AUTHOR_CONTACT, text=text))
        else:
            raise ValueError(f"history: write {shortened(line, 40)!r} as `contact: TEXT` or `AGENT'S NAME: TEXT`")
    if len(history) > _MAX_HISTORY:
        raise ValueError(f"history: has {len(history):,} messages; the limit is {_MAX_HISTORY}")
    return history


def _unknown(kind: str, name: str, known: Sequence[str]) -> str:
    name = shortened(name, 60)
    if nearest := difflib.get_close_matches(name, known, n=1):
        return f"no {kind} is called {name!r}; did you mean {nearest[0]!r}?"
    return f"no {kind} is called {name!r}; the team has: {', '.join(known) or 'none'}"
