"""OpenAI's Chat Completions API, which Ollama, vLLM, llama.cpp and gateways also speak."""

from collections.abc import Sequence
from typing import Any

from ...team.prices import Usage
from ...team.profiles import Profile
from ...team.templates import as_text
from ..text import parseable
from .dialogue import (
    ANTHROPIC_BREAKPOINT,
    OPENAI_BREAKPOINT,
    REFUSED,
    Call,
    Json,
    ModelError,
    Prompt,
    Response,
    ToolResult,
    add_extras,
    joined,
    string,
    tool_name,
)
from .endpoint import Endpoint
from .files import CHAT, CHAT_WITH_PDF_AS_IMAGE
from .finish_reasons import cut_short
from .formats import openai_format
from .meter import ModelUsage
from .reasoning import final_words

# Google's word for a call that another model made, or that lost its signature.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatDialogue:
    def __init__(
        self, endpoint: Endpoint, model: str, profile: Profile, model_usage: ModelUsage, prompt: Prompt
    ) -> None:
        self._endpoint, self._model_usage = endpoint, model_usage
        self._last: Json = {}
        self._needs_signatures = profile.thought_signatures
        # The reasoning of earlier turns is not kept, and DeepSeek refuses a message without any.
        self._least: Json = {"reasoning_content": " "} if profile.reasoning_content else {}
        form = CHAT_WITH_PDF_AS_IMAGE if profile.pdf_as_image else CHAT
        marker = ANTHROPIC_BREAKPOINT if profile.cache_control else OPENAI_BREAKPOINT
        breakpoint_ = marker if profile.cache_breakpoints else None
        spoken = prompt.messages(form, breakpoint_)
        self._messages = [self._least | said if said["role"] == "assistant" else said for said in spoken]
        if system := prompt.system(form, breakpoint_):
            self._messages.insert(0, {"role": "system", "content": system})
        self._body: Json = {"model": model, "messages": self._messages, **prompt.sampling(profile)}
        if limit := prompt.max_tokens(profile):
            self._body[profile.max_tokens_field] = limit
        if prompt.tools:
            self._body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in prompt.tools]
            if prompt.forces_tool(profile):
                self._body["tool_choice"] = "required"
            if profile.tools_without_reasoning:
                self._body["reasoning_effort"] = "none"
        if (schema := prompt.schema_for(profile)) and (wanted := openai_format(schema)):
            self._body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        add_extras(self._body, profile.extra_body)

    async def ask(self) -> Response:
        return await self._endpoint.post(self._model_usage, "/chat/completions", self._body, self._read)

    def keep(self, results: Sequence[ToolResult] = ()) -> None:
        for call in self._last.get("tool_calls") or ():
            call["function"]["arguments"] = parseable(call["function"]["arguments"])
        # Fields that we do not know go back too: they carry reasoning and signatures.
        message = self._least | {key: value for key, value in self._last.items() if value} | {"role": "assistant"}
        if isinstance(content := message.get("content"), str) and "<|channel|>" in content:
            # gpt-oss's chat template refuses its own tokens.
            message["content"] = final_words(content)
        self._messages.append(message)
        self._messages += [{"role": "tool", "tool_call_id": done.call.id, "content": done.text} for done in results]

    def recall(self, text: str, results: Sequence[ToolResult]) -> None:
        calls: list[Json] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call, _, _ in results
        ]
        if calls and self._needs_signatures:
            calls[0]["extra_content"] = _UNSIGNED
        self._last = {"content": text, "tool_calls": calls}
        self.keep(results)

    def tell(self, text: str) -> None:
        # Some chat templates refuse two messages in a row from one side.
        content = joined(self._messages.pop()["content"], text, CHAT) if self._messages[-1]["role"] == "user" else text
        self._messages.append({"role": "user", "content": content})

    def _read(self, answer: Any, usage: Usage) -> Response:
        choice = answer["choices"][0]
        if choice.get("error"):
            raise self._endpoint.error_in(choice["error"])
        # Gemini gives no message with some of these.
        if error := cut_short(choice.get("finish_reason"), choice.get("native_finish_reason")):
            return Response(usage=usage, error=error)
        self._last = message = choice["message"]
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        calls = []
        for index, call in enumerate(message.get("tool_calls") or ()):
            # Some compatible servers send no id, or the arguments as an object.
            call["id"] = call.get("id") or f"call_{len(self._messages)}_{index}"
            function = call["function"]
            function["name"] = tool_name(function["name"])
            function["arguments"] = as_text(function.get("arguments") or "{}")
            calls.append(Call(string(call["id"]), function["name"], function["arguments"]))
        return Response(string(content), calls, usage, ModelError(REFUSED) if message.get("refusal") else None)
