"""OpenAI's Responses API."""

import math
from collections.abc import Sequence
from typing import Any

from ...team.prices import Usage
from ...team.profiles import Profile
from .dialogue import (
    BROKE_OFF,
    OPENAI_BREAKPOINT,
    REFUSED,
    TOKEN_LIMIT,
    Call,
    Fault,
    Json,
    ModelError,
    Prompt,
    Response,
    ToolResult,
    add_extras,
    string,
    tool_name,
)
from .endpoint import Endpoint
from .files import RESPONSES
from .formats import openai_format
from .meter import ModelUsage


class ResponsesDialogue:
    def __init__(
        self, endpoint: Endpoint, model: str, profile: Profile, model_usage: ModelUsage, prompt: Prompt
    ) -> None:
        self._endpoint, self._model_usage = endpoint, model_usage
        self._last: list[Json] = []
        breakpoint_ = OPENAI_BREAKPOINT if profile.cache_breakpoints and not profile.cache_control else None
        self._items = [{"type": "message", **message} for message in prompt.messages(RESPONSES, breakpoint_)]
        # Unless told otherwise, OpenAI keeps a copy of the conversation.
        self._body: Json = {"model": model, "input": self._items, "store": False, **prompt.sampling(profile)}
        if (system := prompt.system(RESPONSES, breakpoint_)) and breakpoint_:
            # `instructions` is plain text, which can carry no breakpoint.
            self._items.insert(0, {"type": "message", "role": "developer", "content": system})
        elif system:
            self._body["instructions"] = system
        if limit := prompt.max_tokens(profile):
            self._body["max_output_tokens"] = limit
        if prompt.tools:
            self._body["tools"] = [{"type": "function", "strict": False, **tool._asdict()} for tool in prompt.tools]
            if prompt.forces_tool(profile):
                self._body["tool_choice"] = "required"
        if (schema := prompt.schema_for(profile)) and (wanted := openai_format(schema)):
            self._body["text"] = {"format": {"type": "json_schema", **wanted}}
        add_extras(self._body, profile.extra_body)

    async def ask(self) -> Response:
        return await self._endpoint.post(self._model_usage, "/responses", self._body, self._read)

    def keep(self, results: Sequence[ToolResult] = ()) -> None:
        self._items += self._last
        self._items += [
            {"type": "function_call_output", "call_id": done.call.id, "output": done.text} for done in results
        ]

    def recall(self, text: str, results: Sequence[ToolResult]) -> None:
        self._last = [{"type": "message", "role": "assistant", "content": text}] if text else []
        self._last += [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            for call, _, _ in results
        ]
        self.keep(results)

    def tell(self, text: str) -> None:
        self._items.append({"type": "message", "role": "user", "content": text})

    def _read(self, answer: Any, usage: Usage) -> Response:
        self._last = answer["output"]
        if answer.get("status") in ("failed", "cancelled", "in_progress", "queued"):
            raise ModelError(BROKE_OFF, Fault.OUTAGE)
        calls = [
            Call(string(item["call_id"]), tool_name(item["name"]), string(item["arguments"]))
            for item in self._last
            if item["type"] == "function_call"
        ]
        # Commentary is what the model says on its way to an answer, and never part of one.
        parts = [
            part
            for item in self._last
            if item["type"] == "message" and (calls or item.get("phase") != "commentary")
            for part in item["content"]
        ]
        cut_short = REFUSED if any(part["type"] == "refusal" for part in parts) else ""
        if answer.get("status") == "incomplete":
            reason = (answer.get("incomplete_details") or {}).get("reason")
            cut_short = TOKEN_LIMIT if reason == "max_output_tokens" else f"the response is incomplete: {reason!r:.100}"
        elif usage.output >= self._body.get("max_output_tokens", math.inf):
            # llama.cpp calls such a response completed.
            cut_short = TOKEN_LIMIT
        elif any(item.get("status") == "incomplete" for item in self._last):
            cut_short = "part of the response is incomplete"
        return Response(
            "".join(part["text"] for part in parts if part["type"] == "output_text"),
            calls,
            usage,
            ModelError(cut_short) if cut_short else None,
        )
