"""The shape that every tool has."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from repasse.internal.v1.executor_pb2 import Outcome
from repasse.v1.turn_pb2 import Cause

from ...runtime.outside.failures import CallFailed
from ...team.tools import BUILT_IN, BuiltIn
from ..models.dialogue import Json, ToolSpec

RESULT_CHARS = 20_000


class ToolError(Exception):
    """A call that failed. The model is told, and may try again."""

    def __init__(self, message: str, particulars: str = "", *, cause: Cause | None = None) -> None:
        super().__init__(f"{message} {particulars}".strip())
        self.message = message
        """What is wrong, without the particulars, which may quote the model."""
        self.cause = cause

    @classmethod
    def of(cls, failure: CallFailed) -> "ToolError":
        return cls(f"The call failed: {failure}.")


class ResultMismatch(ToolError):
    """The agent's result does not match its `output_schema`."""


class Tool(NamedTuple):
    spec: ToolSpec
    run: Callable[[Json], Awaitable[str | Outcome]]
    """Gives what the model is told, or how the run ends. Raises ToolError."""
    outside: Literal["http", "mcp", ""] = ""
    """Empty for a built-in one."""
    runs_late: bool = False
    """It depends on what the response's other calls save."""

    @property
    def traits(self) -> BuiltIn:
        """An outside tool has only one of those that a built-in one may have."""
        return (
            BuiltIn(self.spec.name, self.outside, (), bool, gives_facts=True)
            if self.outside
            else BUILT_IN[self.spec.name]
        )


def spec(tool: BuiltIn, description: str, required: Json, optional: Json | None = None) -> ToolSpec:
    """A built-in tool, from the schemas of its arguments."""
    schema: Json = {"type": "object", "properties": required | (optional or {})}
    return ToolSpec(tool.name, description, schema | {"required": list(required)} if required else schema)


def text(description: str = "", **keywords: object) -> Json:
    """Every word is paid for in every call, so an argument whose name says it all has no description."""
    return {"type": "string", **({"description": description} if description else {}), **keywords}


def text_argument(arguments: Json, name: str, most: int, *, required: bool = True) -> str:
    value = arguments.get(name)
    if not isinstance(value, str | None):
        raise ToolError(f"`{name}` must be a string.")
    value = (value or "").strip()
    if required and not value:
        raise ToolError(f"`{name}` is required.")
    if len(value) > most:
        raise ToolError(f"`{name}` must have at most {most} characters.")
    return value


def within_limit(result: str, *, whole: bool = True) -> str:
    if whole and len(result) <= RESULT_CHARS:
        return result
    return f"{result[:RESULT_CHARS]}\n[The result was cut to its first {RESULT_CHARS} characters.]"
