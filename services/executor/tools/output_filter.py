"""What of a model's text may reach a contact: no reasoning, and no tool call that was written out instead of made."""

import re
from collections.abc import Mapping
from functools import cached_property

from repasse.internal.v1.executor_pb2 import RunRequest

from ...team.schemas import parse_json
from ..models.reasoning import final_words, without_reasoning
from ..text import unfenced
from .tool import Tool, ToolError

# Every repeat in these patterns is bounded, or ends where the next match could start, so a search is linear.
_MARKUP = re.compile(
    r"(?<!`)</?(?:[a-z]{1,10}:)?(?:tool_?calls?|tool_use|tool_response|tool_result|tools|function_?calls?)(?![^\s>])"
    r"|<(?:function|parameter)\s?=|<(?:function|invoke) name=|</function>|<arg_key>"  # Llama, Qwen Coder, GLM
    r"|<[|\uff5c]\s?(?:tool|python_|call\b)|[|\uff5c]\s?DSML\s?[|\uff5c]"  # DeepSeek, Llama, Kimi
    r"|\[TOOL_(?:CALLS|REQUEST)\]|✿FUNCTION✿|```tool_(?:code|call)|^Action Input:",
    re.IGNORECASE | re.MULTILINE,
)
_RECIPIENT = re.compile(r"(?<![\w?&])to=(?:functions|browser|container|python|tool)\b|commentary to=")
_TOKEN = re.compile(r"(?<!`)<[|\uff5c][\w▁]{1,40}[|\uff5c]>")
_NAME = r"([A-Za-z_][\w-]{0,63}+)"
_APPLIED = re.compile(
    rf"(?<![\w-]){_NAME}(?:\(\s{{0,20}}+(?:[)\"'{{]|\w{{1,64}}+\s?[=:])|[\s:]{{0,4}}+(?:```(?:json)?\s{{0,4}}+)?\{{\s{{0,20}}+[\"'}}])"
    rf"|<{_NAME}(?:/?>| \w{{1,64}}+=)"
)
# A name with an underscore is no word, so less around it makes a call.
_CODE_NAME = r"([A-Za-z][A-Za-z0-9]{0,62}+_[\w-]{1,62}+)"
_LOOSELY_APPLIED = re.compile(
    rf"(?<![\w-]){_CODE_NAME}[*`]{{0,2}}+(?:[({{]|\[ARGS\]|:\d{{1,3}}\s?\{{|\s?json\s?\{{| \(\w{{1,64}}+=)"
    rf"|^(?:name: |[\[(*]{{0,3}}+){_CODE_NAME}[\])*]{{0,3}}+$",
    re.MULTILINE,
)
_PYTHONIC = re.compile(r"(?:\[[\w.]{1,64}|[a-z]{1,30}_\w{1,40}(?:\.call)?)\((?:\w{1,64}=|\)\]?\Z)")
_NAMED = re.compile(
    rf"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s?:\s{{0,20}}+["'](?:functions\.)?{_NAME}["']"""
)
_ARGUMENTS = re.compile(r"""["'](arguments|parameters|args|action_input|tool_input)["']\s?:""")
_KEYED = re.compile(rf'\{{\s{{0,20}}+"{_NAME}"\s?:\s?\{{')
_HEADED = re.compile(rf'\{{\s{{0,20}}+"(?:name"\s?:\s?"{_CODE_NAME}"|{_CODE_NAME}"\s?:\s?\{{)')
_LISTED = re.compile(r'"tool_calls"\s?:\s?\[|"type"\s?:\s?"tool_use"')
_MAY_HOLD_A_CALL = re.compile(r"[<{(\[|\uff5c✿`=_]|Action Input")
_CODE = re.compile(r"(?P<block>^```\w{1,20}\n(?:[^`]|`(?!``))*+```$)|(?<!`)`[^`\n]{1,200}+`(?!`)", re.MULTILINE)
_LITERAL = re.compile(r""""[^"\n]{0,200}+"|'[^'\n]{0,200}+'""")


class WrittenCall(ToolError):
    def __init__(self) -> None:
        super().__init__(
            "You wrote a tool call, or a special token, as text. Nothing was run, and nothing was delivered. "
            "To use one of your tools, make a real tool call. Otherwise answer with your message alone."
        )


class OutputFilter:
    def __init__(self, request: RunRequest, tools: Mapping[str, Tool]) -> None:
        self._request, self._tools = request, tools

    def apply(self, text: str) -> str:
        """The text that is meant for its reader, which may be none. Raises WrittenCall."""
        if self._is_data(text):
            # Tags in its strings are data.
            if self._is_json_call(text):
                raise WrittenCall
            return text.strip()
        whole = _without_reasoning(text)
        said = final_words(whole)
        if _MAY_HOLD_A_CALL.search(whole) and (_RECIPIENT.search(whole) or self._holds_call(said)):
            raise WrittenCall
        return said

    def _is_data(self, text: str) -> bool:
        if self._request.output_schema:
            return _json_in(text) is not None
        return "{" in text and self._json_was_asked_for and isinstance(_json_in(text), dict | list)

    def _holds_call(self, text: str) -> bool:
        return bool(
            _MARKUP.search(text)
            or _TOKEN.search(text)
            or _PYTHONIC.match(text)
            or any((found[1] or found[2]) in self._tools and not _is_code(found) for found in _APPLIED.finditer(text))
            or any((called or alone) in self._tools for called, alone in _LOOSELY_APPLIED.findall(text))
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
            # The word also stands in "never write JSON", so a tool's name may head an object only by example.
            heads = {named or key for named, key in _HEADED.findall(text)} & self._tools.keys()
            request = self._request
            return not request.output_schema and any(f'"{name}"' not in request.instruction for name in heads)
        return (
            own
            or bool(_LISTED.search(text))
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
        asks = (request.input, request.handed, request.instruction, *said)
        shows_a_form = '{"' in "".join(request.instruction.split())
        return bool(request.output_schema) or shows_a_form or any("json" in text.lower() for text in asks)


def _without_reasoning(text: str) -> str:
    """A tag in inline code, or in a string in a block of code, is one that the text speaks of."""
    if "<" in text and "`" in text:
        return without_reasoning(_CODE.sub(_hide_tags, text)).replace("\0", "<")
    return without_reasoning(text)


def _hide_tags(found: re.Match[str]) -> str:
    # No clean text holds a NUL.
    return _LITERAL.sub(_hide_tags, found[0]) if found.lastgroup == "block" else found[0].replace("<", "\0")


def _is_code(call: re.Match[str]) -> bool:
    """Whether a tool's name that is a plain word, such as `search`, is here some program's method or function."""
    before = call.string[max(call.start() - 10, 0) : call.start()]
    return "_" not in (call[1] or "_") and before.endswith((".", "def ")) and before != "functions."


def _json_in(text: str) -> object:
    try:
        return parse_json(unfenced(text.strip()))
    except ValueError:
        return None
