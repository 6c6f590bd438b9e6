"""Anthropic's Messages API."""

import json
from collections.abc import Sequence
from typing import Any

from ...team.prices import Usage
from ...team.profiles import Profile
from .dialogue import ANTHROPIC_BREAKPOINT, Call, Json, Prompt, Response, ToolResult, add_extras, string
from .endpoint import Endpoint
from .files import MESSAGES
from .finish_reasons import cut_short
from .formats import anthropic_format
from .meter import ModelUsage


class MessagesDialogue:
    def __init__(
        self, endpoint: Endpoint, model: str, profile: Profile, model_usage: ModelUsage, prompt: Prompt
    ) -> None:
        self._endpoint, self._model_usage = endpoint, model_usage
        self._last: list[Json] = []
        self._messages = prompt.messages(MESSAGES, ANTHROPIC_BREAKPOINT)
        limit = prompt.max_tokens(profile)
        self._body: Json = {"model": model, "messages": self._messages, "max_tokens": limit}
        if system := prompt.system(MESSAGES, ANTHROPIC_BREAKPOINT):
            self._body["system"] = system
        if prompt.tools:
            self._body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in prompt.tools
            ]
            if prompt.forces_tool(profile):
                self._body["tool_choice"] = {"type": "any"}
        if (schema := prompt.schema_for(profile)) and (wanted := anthropic_format(schema)):
            self._body["output_config"] = {"format": wanted}
        add_extras(self._body, profile.extra_body)

    async def ask(self) -> Response:
        return await self._endpoint.post(self._model_usage, "/v1/messages", self._body, self._read)

    def keep(self, results: Sequence[ToolResult] = ()) -> None:
        if blocks := _without_blanks(self._last):
            self._messages.append({"role": "assistant", "content": blocks})
        if results:
            blocks = [
                {"type": "tool_result", "tool_use_id": done.call.id, "content": done.text, "is_error": done.failed}
                for done in results
            ]
            self._messages.append({"role": "user", "content": blocks})

    def recall(self, text: str, results: Sequence[ToolResult]) -> None:
        self._last = [_text(text)] + [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}
            for call, _, _ in results
        ]
        self.keep(results)

    def tell(self, text: str) -> None:
        self._messages.append({"role": "user", "content": text})

    def _read(self, answer: Any, usage: Usage) -> Response:
        self._last, stop = answer["content"], answer.get("stop_reason")
        return Response(
            "".join(block["text"] for block in self._last if block["type"] == "text"),
            [
                Call(string(block["id"]), string(block["name"]), json.dumps(block["input"], ensure_ascii=False))
                for block in self._last
                if block["type"] == "tool_use"
            ],
            usage,
            cut_short(stop),
            paused=stop == "pause_turn",
        )


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _without_blanks(blocks: list[Json]) -> list[Json]:
    """The API refuses blank text, even its own."""
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]
