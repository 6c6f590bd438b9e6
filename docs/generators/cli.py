"""cli.md, from the commands' help. It reads the parameters themselves, since `--help` depends on the terminal."""

import inspect
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from typer.core import TyperArgument

from repasse.cli.main import app

from .markdown import blocks, bounds, choices, notice, one_line, split_default, table

PLACEHOLDERS = {int: "N", float: "NUMBER", Path: "PATH"}
# A bound this high only keeps a number within its field of the contract.
NO_REAL_LIMIT = 10**9


def commands_under(name: str, group: Any) -> Iterator[tuple[str, Any]]:
    for word, command in getattr(group, "commands", {}).items():
        yield f"{name} {word}", command
        yield from commands_under(f"{name} {word}", command)


def values_of(kind: Any) -> list[object]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [member.value for member in kind] if isinstance(kind, type) and issubclass(kind, Enum) else []


def spelling(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        return str(parameter.metavar or parameter.name).upper().strip("[]")
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    placeholder = parameter.metavar or PLACEHOLDERS.get(parameter.type_descriptor.annotation, parameter.name.upper())
    return names if parameter.is_flag else f"{names} {placeholder}"


def row(parameter: Any) -> tuple[str, str, str]:
    default, meaning = split_default(parameter.help or "")
    if parameter.required:
        default = "Required"
    elif parameter.default:
        default = f"`{parameter.default}`"
    if values := values_of(parameter.type_descriptor.annotation):
        meaning += f" One of {choices(values)}."
    if parameter.max and parameter.max < NO_REAL_LIMIT:
        meaning += f" {bounds(parameter.min, parameter.max)}"
    return f"`{spelling(parameter)}`", default, meaning


def usage(name: str, command: Any) -> str:
    words = [name]
    for parameter in command.params:
        if parameter.required:
            words.append(spelling(parameter))
        elif isinstance(parameter, TyperArgument):
            words.append(f"[{spelling(parameter)}]")
    return " ".join(words + ["[OPTIONS]"] * (len(words) <= len(command.params)))


def help_of(command: Any) -> str:
    return inspect.cleandoc(command.help or "")


def index(name: str, group: Any) -> str:
    rows = (
        (f"[`{name} {word}`](#{name.replace(' ', '-')}-{word})", one_line(help_of(command).partition("\n\n")[0]))
        for word, command in group.commands.items()
    )
    return table(("Command", "Does"), rows)


def section(name: str, command: Any) -> str:
    if hasattr(command, "commands"):
        return blocks(f"## {name}", help_of(command), index(name, command))
    parameters = table(("Argument or option", "Default", "Meaning"), map(row, command.params))
    return blocks(f"## {name}", f"```sh\n{usage(name, command)}\n```", help_of(command), parameters)


def page() -> str:
    root = typer.main.get_command(app)
    return blocks(
        "# The command",
        notice("the commands' docstrings and help in services/cli"),
        "`repasse COMMAND --help` prints a command's section of this page, and `repasse --version` the version.",
        index("repasse", root),
        help_of(root).partition("\n\n")[2],
        *(section(name, command) for name, command in commands_under("repasse", root)),
    )
