"""The fake model's three wire formats: what each accepts, and how it answers."""

import json
import re
from functools import lru_cache

from jsonschema import Draft202012Validator

OPAQUE = "opaque-block-"
INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS = 100, 10, 40

_NO_SAMPLING = re.compile(r"claude|(^|/)(gpt-[5-9]|o\d)")
_NO_FORCED_TOOL = re.compile(r"claude-((sonnet|opus)-(5.[5-9]|[6-9])|fable)")
_NEWER_GPT = re.compile(r"(^|/)gpt-(5\.[6-9]|[6-9])")
_ALWAYS_REASONS = re.compile(r"gpt-6(\.\d)?-astra|gpt-6\.\d-sol")
_META = Draft202012Validator(Draft202012Validator.META_SCHEMA)
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "maxItems"}


class Refused(Exception):
    pass


def require(holds, message):
    if not holds:
        raise Refused(message)


def _check_request(call, fields, forced):
    body = call.body
    require(call.model, "model is required")
    require(
        body.keys() <= {"model", "tools", "tool_choice", "metadata", *fields.split()},
        f"unknown field among {list(body)}",
    )
    require(not (_NO_SAMPLING.search(call.model) and body.keys() & {"temperature", "top_p"}), "sampling is refused")
    require(body.get("tools") != [], "tools must not be empty")
    require("tools" in body or "tool_choice" not in body, "tool_choice needs tools")
    require(not (body.get("tool_choice") == forced and _NO_FORCED_TOOL.search(call.model)), "cannot force a tool")


def _add_tool(call, name, schema):
    require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"illegal tool name {name!r}")
    require(name not in call.tools, f"two tools are named {name!r}")
    require(schema.get("type") == "object", "a tool's schema must be an object")
    require("properties" in schema, "object schema missing properties")
    require(not schema.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}, "a tool's schema cannot start with a union")
    _check_schema(json.dumps(schema), call.api == "anthropic")
    call.tools[name] = schema


@lru_cache(maxsize=256)
def _check_schema(text, anthropic):
    root = json.loads(text)
    require(_META.is_valid(root), "the schema must match JSON Schema draft 2020-12")
    for node in _nodes(root):
        if "$ref" in node:
            require(node["$ref"].removeprefix("#/$defs/") in root.get("$defs", ()), "a reference leads nowhere")
        if anthropic:
            legal = all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in node.get("properties", ()))
            require(legal, "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'")
        else:
            require("array" not in node.get("type", "") or "items" in node, "array schema missing items")
            require("\\p{" not in node.get("pattern", ""), "the pattern is not a 'regex'")


def _nodes(schema):
    if isinstance(schema, dict):
        yield schema
        inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
        inner += [member for key in ("allOf", "anyOf", "oneOf", "prefixItems") for member in schema.get(key, ())]
        for child in (*inner, schema.get("items"), schema.get("additionalProperties")):
            yield from _nodes(child)


def _system(call, content, kind):
    if isinstance(content, str):
        return content
    for part in content:
        require(part["type"] == kind and part["text"].strip(), f"a part must be {kind}, and not blank")
        _check_breakpoint(call, part)
    return "\n\n".join(part["text"] for part in content)


def _check_breakpoint(call, part):
    if "prompt_cache_breakpoint" in part:
        require(_NEWER_GPT.search(call.model), "prompt_cache_breakpoint is not supported on this model")
        require(part["prompt_cache_breakpoint"]["mode"] == "explicit", "a breakpoint's mode is explicit")
    require("cache_control" not in part or "claude" in call.model, "cache_control is Claude's")


def _add_text(call, role, text):
    require(role in ("user", "assistant"), f"unknown role {role!r}")
    require(text.strip(), "text must not be blank")
    require(call.messages or role == "user", "the first message must be the user's")
    if role == "user" and text.endswith("</conversation_state>"):
        require(not call.situation, "a prompt has one situation")
        text, opening, rest = text.partition("<conversation_state>")
        text, call.situation = text.rstrip(), opening + rest
    if text:
        call.messages.append((role, text))


def _add_parts(call, role, parts, kind):
    for part in call.without_files(role, parts):
        require(part["type"] == kind, f"unknown part {part['type']!r}")
        _check_breakpoint(call, part)
        _add_text(call, role, part["text"])


def _add_result(call, waiting, call_id, text):
    require(call_id in waiting, "a tool result answers no call")
    require(text.strip(), "a tool result must not be blank")
    waiting.remove(call_id)
    call.tool_results.append(text)


def _check_openai_format(wanted):
    require(wanted["name"] and wanted["schema"].get("type") == "object", "the format's schema must be an object")
    arrays = [node for node in _nodes(wanted["schema"]) if "array" in node.get("type", "")]
    require(all("items" in node for node in arrays), "array schema missing items")
    require(wanted.get("strict") is False, "a user's schema is not fit for strict mode")


def _arguments(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Chat:
    name, path, items = "chat", "/v1/chat/completions", "messages"

    def read(self, call):
        fields = "messages temperature top_p max_tokens max_completion_tokens response_format reasoning_effort stream"
        _check_request(call, fields, "required")
        always_reasons = _ALWAYS_REASONS.search(call.model)
        require(not (always_reasons and call.body.get("reasoning_effort") == "none"), "'none' is not supported")
        if "tools" in call.body:
            # As a gateway, since OpenAI takes no tools over this API for a model that always reasons.
            reasons = (
                _NEWER_GPT.search(call.model) and not always_reasons and call.body.get("reasoning_effort") != "none"
            )
            require(not reasons, "Function tools with reasoning_effort are not supported; set it to 'none'")
            # As Groq, which hosts these.
            require(not ("gpt-oss" in call.model and "response_format" in call.body), "json mode cannot go with tools")
        require(not ("max_tokens" in call.body and re.search(r"gpt-\d", call.model)), "use max_completion_tokens")
        for tool in call.body.get("tools", ()):
            _add_tool(call, tool["function"]["name"], tool["function"]["parameters"])
        if "response_format" in call.body:
            _check_openai_format(call.body["response_format"]["json_schema"])
        waiting = []
        for index, message in enumerate(call.body["messages"]):
            if message["role"] == "tool":
                _add_result(call, waiting, message["tool_call_id"], message["content"])
                continue
            require(not waiting, "a tool call has no result")
            waiting = [made["id"] for made in message.get("tool_calls", ())]
            if message["role"] == "assistant":
                if waiting and "gemini-3" in call.model:
                    signature = message["tool_calls"][0]["extra_content"]["google"]["thought_signature"]
                    require(signature.startswith((OPAQUE, "skip_thought_signature_validator")), "a bad signature")
                wanted = "deepseek-v4" in call.model
                require(
                    bool(message.get("reasoning_content")) == wanted, "reasoning_content is DeepSeek's, and required"
                )
                require("<|channel|>" not in (message.get("content") or ""), "content must not hold <|channel|> tags")
            if message["role"] == "system":
                call.system = _system(call, message["content"], "text")
                require(index == 0 and call.system.strip(), "one system message, first and not blank")
            elif isinstance(message.get("content"), list):
                _add_parts(call, message["role"], message["content"], "text")
            elif not waiting or (message.get("content") or "").strip():
                _add_text(call, message["role"], message["content"])
        require(not waiting and call.body["messages"][-1]["role"] in ("user", "tool"), "must end on the user's side")

    def write(self, answer, ids, token):
        message = {"role": "assistant", "content": answer.text or None, "refusal": None, "annotations": []}
        blocks = [{"reasoning_details": [{"type": "reasoning.encrypted", "data": token}]}] if token else []
        if answer.calls:
            message["tool_calls"] = [
                {"id": call_id, "type": "function", "function": {"name": name, "arguments": _arguments(arguments)}}
                for call_id, (name, arguments) in zip(ids, answer.calls, strict=True)
            ]
            if token:
                blocks.append({"google": {"thought_signature": token}})
                message["tool_calls"][0]["extra_content"] = blocks[1]
        if answer.stop == "refusal":
            message["refusal"] = "I cannot help with that."
        finish = "length" if answer.stop == "length" else "tool_calls" if answer.calls else "stop"
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        choice = {"index": 0, "message": message | (blocks[0] if token else {}), "finish_reason": finish}
        return {"object": "chat.completion", "choices": [choice], "usage": usage}, blocks

    def blocks_at(self, items, index):
        signatures = [made.get("extra_content") for made in items[index].get("tool_calls", ())]
        return [{"reasoning_details": items[index].get("reasoning_details")}, *signatures]


class Responses:
    name, path, items = "responses", "/v1/responses", "input"

    def read(self, call):
        body = call.body
        _check_request(call, "input instructions store include temperature top_p max_output_tokens text", "required")
        require(body.get("store") is False, "the conversation would be stored")
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens must be at least 16")
        for tool in body.get("tools", ()):
            require(tool.get("strict") is False, "tools are strict unless they say otherwise")
            _add_tool(call, tool["name"], tool["parameters"])
        if "text" in body:
            _check_openai_format(body["text"]["format"])
        call.system = body.get("instructions", "")
        waiting = []
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call":
                waiting.append(item["call_id"])
            elif kind == "function_call_output":
                _add_result(call, waiting, item["call_id"], item["output"])
            elif kind == "reasoning":
                require(item.get("encrypted_content"), "the reasoning item was not stored")
            elif item["role"] == "developer":
                call.system = _system(call, item["content"], "input_text")
            elif isinstance(item["content"], str):
                _add_text(call, item["role"], item["content"])
            elif item["role"] == "user":
                _add_parts(call, "user", item["content"], "input_text")
            elif (text := "".join(part["text"] for part in item["content"])).strip():
                _add_text(call, item["role"], text)
        last = body["input"][-1]
        require(not waiting and (last.get("role") == "user" or "output" in last), "must end on the user's side")

    def write(self, answer, ids, token):
        output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": token}] if token else []
        parts = [{"type": "output_text", "text": answer.text, "annotations": []}] if answer.text else []
        if answer.stop == "refusal":
            parts = [{"type": "refusal", "refusal": "I cannot help with that."}]
        if parts:
            phase = "commentary" if answer.calls else "final_answer"
            output.append({"type": "message", "id": "msg_1", "role": "assistant", "phase": phase, "content": parts})
        output += [
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": _arguments(arguments)}
            for call_id, (name, arguments) in zip(ids, answer.calls, strict=True)
        ]
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        response = {"object": "response", "status": "completed", "output": output, "usage": usage}
        if answer.stop == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return response, output

    def blocks_at(self, items, index):
        return items[index:]


class Anthropic:
    name, path, items = "anthropic", "/v1/messages", "messages"

    def read(self, call):
        body = call.body
        _check_request(call, "messages system max_tokens output_config cache_control", {"type": "any"})
        require(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 blocks may have cache_control")
        require(body["max_tokens"] >= 1, "max_tokens is required")
        for tool in body.get("tools", ()):
            _add_tool(call, tool["name"], tool["input_schema"])
        if "output_config" in body:
            self._check_format(body["output_config"]["format"]["schema"])
        system = [block["text"] for block in self._blocks(body.get("system", []))]
        require(all(text.strip() for text in system), "the system prompt must not be blank")
        call.system = "\n\n".join(system)
        waiting = []
        for message in body["messages"]:
            blocks = self._blocks(message["content"])
            require(blocks, "a message must not be empty")
            for block in call.without_files(message["role"], blocks):
                if block["type"] == "tool_result":
                    _add_result(call, waiting, block["tool_use_id"], block["content"])
                else:
                    require(not waiting, "the results of tool calls must come first in the next message")
                if block["type"] == "text":
                    _add_text(call, message["role"], block["text"])
            require(not waiting, "a tool call has no result in the next message")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        paused = blocks[-1]["type"] == "server_tool_use"
        require(paused or body["messages"][-1]["role"] == "user", "must end on the user's side")

    def write(self, answer, ids, token):
        blocks = [{"type": "thinking", "thinking": "Let me think.", "signature": token}] if token else []
        content = blocks + ([{"type": "text", "text": answer.text}] if answer.text else [])
        content += [
            {"type": "tool_use", "id": call_id, "name": name, "input": self._input(arguments)}
            for call_id, (name, arguments) in zip(ids, answer.calls, strict=True)
        ]
        if answer.stop == "pause_turn":
            content.append({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}})
        stop = answer.stop.replace("length", "max_tokens") or ("tool_use" if answer.calls else "end_turn")
        usage = {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS - 5,
            "cache_creation_input_tokens": 5,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
        }
        return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}, blocks

    def blocks_at(self, items, index):
        return items[index]["content"][:1]

    def _check_format(self, schema):
        require(not schema.keys() & {*_BOUNDS, "$ref", "oneOf"}, "the format has a keyword that is not supported")
        if schema.get("type") == "object":
            require(schema.get("additionalProperties") is False, "the format's objects must be closed")
        for child in (*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else ())):
            self._check_format(child)

    @staticmethod
    def _blocks(content):
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @staticmethod
    def _input(arguments):
        try:
            return json.loads(_arguments(arguments))
        except (ValueError, RecursionError):
            return arguments


APIS = (Chat(), Responses(), Anthropic())
