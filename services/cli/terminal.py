"""Everything that the commands print. No text is ever read as Rich markup or as a terminal's escape."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from google.protobuf.timestamp_pb2 import Timestamp

# Control characters but tab and newline, the marks that reorder a line, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNWRAPPED_WIDTH = 10_000

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

Part = str | tuple[str, str]
"""Some text, with or without a style."""


def use_utf8() -> None:
    """A pipe on Windows, or under the C locale, could not otherwise carry a contact's words."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def styled(*parts: Part) -> Text:
    line = Text()
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(_UNSAFE.sub(_escaped, text.replace("\r\n", "\n")), style)
    return line


def say(*parts: Part) -> None:
    """Prints a result, on standard output."""
    out.print(styled(*parts), soft_wrap=True)


def print_data(text: str) -> None:
    """Prints JSON or YAML as it is. In their quoted strings, an escape means the same as its character."""
    print(_UNSAFE.sub(_escaped, text.removesuffix("\n")), flush=True)


def print_json(value: object) -> None:
    print_data(json.dumps(value, ensure_ascii=False, indent=2))


def print_messages(messages: Iterable["Message"]) -> None:
    from google.protobuf.json_format import MessageToDict

    print_json([MessageToDict(message, preserving_proto_field_name=True) for message in messages])


def note(*parts: Part) -> None:
    """Prints what is only for a person to read, on standard error, so that it stays out of pipes."""
    err.print(styled(*parts), soft_wrap=True)


def complain(text: str) -> None:
    note((text, "red"))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[Part]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(styled(header), overflow="fold")
    for row in rows:
        table.add_row(*map(styled, row))
    # In a pipe, a row stays on one line, for `grep`.
    (out if out.is_terminal else Console(width=_UNWRAPPED_WIDTH)).print(table)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal's standard error. Gives the function that advances it."""
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=err, transient=True, refresh_per_second=4, disable=not err.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)


def local_time(moment: "Timestamp") -> str:
    return f"{moment.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    """On one line."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def indented(text: str, margin: str = "  ") -> str:
    return "\n".join(margin + line for line in text.splitlines())


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
