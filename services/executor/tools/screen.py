"""What of a model's text may reach a contact: no reasoning, and no tool call that was written out instead of made."""

import re
from collections.abc import Mapping
from functools import cached_property

from repasse.internal.v1.executor_pb2 import RunRequest

from ...team.schemas import parse_json
from ..models.reasoning import final_words, without_reasoning
from ..text import unfenced
from .tool import Tool, ToolError

# Every repeat in these patterns is bounded, so that the cost of a search is linear.
_MARKUP = re.compile(
    r"(?<!`)</?(?:[a-z]{1,10}:)?(?:tool_?calls?|tool_use|tool_response|tool_result|tools|function_?calls?)[\s>]"
    r"|<(?:function|parameter)\s?=|<(?:function|invoke) name=|</function>|<arg_key>"  # Llama, Qwen Coder, GLM
    r"|<[|\uff5c]\s?(?:tool|python_|call\b)|[|\uff5c]\s?DSML\s?[|\uff5c]"  # DeepSeek, Llama, Kimi
    r"|\[TOOL_(?:CALLS|REQUEST)\]|✿FUNCTION✿|```tool_(?:code|call)|^Action Input:",
    re.IGNORECASE | re.MULTILINE,
)
_RECIPIENT = re.compile(r"\bto=(?:functions|browser|container|python|tool)\b|commentary to=")
_TOKEN = re.compile(r"(?<!`)<[|\uff5c][\w▁]{1,40}[|\uff5c]>")
_NAME = r"([A-Za-z_][\w-]{0,63}+)"
_APPLIED = re.compile(
    rf"(?<![\w-]){_NAME}(?:\(\s{{0,20}}+(?:[)\"'{{]|\w{{1,64}}+\s?[=:])|[\s:]{{0,4}}+(?:```(?:json)?\s{{0,4}}+)?\{{\s{{0,20}}+[\"'}}])"
    rf"|<{_NAME}(?:/?>| \w{{1,64}}+=)"
)
_PYTHONIC = re.compile(r"(?:\[[\w.]{1,64}|[a-z]{1,30}_\w{1,40})\((?:\w{1,64}=|\)\]?\Z)")
_NAMED = re.compile(
    rf"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s?:\s{{0,20}}+["'](?:functions\.)?{_NAME}["']"""
)
_ARGUMENTS = re.compile(r"""["'](arguments|parameters|args|action_input|tool_input)["']\s?:""")
_KEYED = re.compile(rf'\{{\s{{0,20}}+"{_NAME}"\s?:\s?\{{')
_MAY_HOLD_A_CALL = re.compile(r"[<{(\[|\uff5c✿`=]|Action Input")


class WrittenCall(ToolError):
    def __init__(self) -> None:
        super().__init__(
            "You wrote a tool call, or a special token, as text. Nothing was run, and nothing was delivered. "
            "To use one of your tools, make a real tool call. Otherwise answer with your message alone."
        )


class Screen:
    def __init__(self, request: RunRequest, tools: Mapping[str, Tool]) -> None:
        self._request, self._tools = request, tools

    def passed(self, text: str) -> str:
        """The text that is meant for its reader, which may be none. Raises WrittenCall."""
        if self._request.output_schema and _json_in(text) is not None:
            # Tags in its strings are data.
            if self._is_json_call(text):
                raise WrittenCall
            return text.strip()
        whole = without_reasoning(text)
        said = final_words(whole)
        if _MAY_HOLD_A_CALL.search(whole) and (_RECIPIENT.search(whole) or self._holds_call(said)):
            raise WrittenCall
        return said

    def _holds_call(self, text: str) -> bool:
        return bool(
            _MARKUP.search(text)
            or _TOKEN.search(text)
            or _PYTHONIC.match(text)
            or any((called or tag) in self._tools for called, tag in _APPLIED.findall(text))
            or ("{" in text and self._is_json_call(text))
        )

    def _is_json_call(self, text: str) -> bool:
        """Where JSON was asked for, only an unmistakable call to one of the agent's own tools counts."""
        names = _NAMED.findall(text)
        own = any(name in self._tools for name in names)
        has_arguments = any(f'"{key}"' not in self._request.output_schema for key in set(_ARGUMENTS.findall(text)))
        if own and has_arguments:
            return True
        if self._json_was_asked_for:
            return False
        return (
            own
            or (bool(names) and has_arguments)
            or any(key in self._tools for key in _KEYED.findall(text))
            or self._are_arguments(_json_in(text))
        )

    def _are_arguments(self, value: object) -> bool:
        """A server that drops the header of gpt-oss's call leaves its arguments alone as the text."""
        if not isinstance(value, dict) or not value:
            return False
        schemas = (tool.spec.parameters for tool in self._tools.values())
        return any({*schema.get("required", ())} <= value.keys() <= schema["properties"].keys() for schema in schemas)

    @cached_property
    def _json_was_asked_for(self) -> bool:
        request = self._request
        said = (message.text for message in request.history if not message.assistant)
        asks = (request.input, request.instruction, *said)
        shows_a_form = '{"' in "".join(request.instruction.split())
        return bool(request.output_schema) or shows_a_form or any("json" in text.lower() for text in asks)


def _json_in(text: str) -> object:
    try:
        return parse_json(unfenced(text.strip()))
    except ValueError:
        return None
