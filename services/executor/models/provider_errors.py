"""Reads a provider's error: whether it passes, lasts, or asks for a shorter prompt."""

import math
import re
from collections.abc import Mapping

from .dialogue import Fault, ModelError

# Many come with 400 or 429. "Billing" and "quota" alone say nothing: a minute's rate limit speaks of both.
_BARRED = {
    "key": (
        "api.key.(not.valid|invalid|expired|not.found)",  # Gemini
        "(valid|incorrect).api.key",  # Gemini, xAI, Groq
        "invalid auth(orization header| key)",  # Gemini
    ),
    "credit": (
        "insufficient.(quota|balance|credits)",  # OpenAI, DeepSeek, OpenRouter
        "(spend|spending|usage).(limit|cap)",  # OpenAI, Anthropic, Gemini, xAI
        "credit.balance|credits are depleted",  # OpenAI, Anthropic, Gemini
        "billing.(hard.limit|not.active|error)|enable billing",  # OpenAI, Anthropic, Gemini
        "blocked_api_access|delinquent",  # Groq
        "per.?day",  # Gemini, Groq, OpenRouter
        "key limit exceeded|budget.(has been )?exceeded",  # OpenRouter, LiteLLM
    ),
    "account": (
        "(organization|account).(has been )?(restricted|disabled|deactivated|suspended)",  # Groq, Anthropic, OpenAI
        "access_terminated|must be verified|data_residency_mismatch",  # OpenAI
        "location is not supported|not available in your country",  # Gemini
        "model_terms_required",  # Groq
    ),
    "model": (
        "model.(not.found|not.exist|decommissioned|deprecated)",  # OpenAI, DeepSeek, Groq
        r"model \S+ (does not exist|has been (decommissioned|deprecated))",  # OpenAI, Groq
        "not a valid model id|supported api model names|(invalid|unknown).model",  # OpenRouter, DeepSeek, Mistral
        "unexpected model name",  # Gemini
    ),
}
_BARRED_BY_STATUS = {402: "credit", 403: "account", 404: "model", 410: "model"}
_TOO_LONG = (
    "context_length_exceeded",  # OpenAI, Groq
    "exceeds the context window",  # OpenAI's Responses
    "string_above_max_length",  # OpenAI, for one message
    "request too large",  # OpenAI and Groq, for more than a minute's tokens
    "prompt is too long",  # Anthropic
    "exceed context limit",  # Anthropic, with `max_tokens`
    "prompt too long",  # Ollama
    "exceeds the context length",  # Ollama
    "maximum context length",  # vLLM, OpenRouter, DeepSeek, Mistral
    "maximum model length",  # vLLM
    "context length is only",  # vLLM
    "exceeds the available context size",  # llama.cpp
    "context size has been exceeded",  # llama.cpp
    "larger than the max context size",  # llama.cpp
    "longer than the model's context length",  # SGLang, Together
    "range of input length should be",  # Qwen on DashScope
    "maximum prompt length is",  # xAI
    "reduce the length of the messages",  # Groq
    "maximum allowed input length",  # OpenRouter
    "input is too long",  # Bedrock
    "exceeds the maximum number of tokens",  # Gemini
)
# The server could not parse what the model wrote. Groq says so with 400, and Ollama and llama.cpp with 500.
_GARBLED = (
    "tool_use_failed",
    "output_parse_failed",
    "json_validate_failed",
    "error parsing tool call",
    "failed to parse tool call",
    "failed to parse input at pos",
)
# The request is at fault, though the status says otherwise.
_OF_THIS_REQUEST = (
    # llama.cpp and Ollama refuse a file with 500, and OpenRouter with 404.
    *("image input", "unsupported content[].type", "failed to load image", "failed to process inputs"),
    "input was flagged",  # OpenRouter's moderation, with 403
)
# What an error under status 200 may have for a code or a type, and the status that it stands for.
_STATUSES = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
}
_MAX_CHARS_READ = 10_000
_MAX_CHARS_SHOWN = 500


def refusal(status: int, body: str, headers: Mapping[str, str], heading: str = "") -> ModelError:
    heading = heading or f"the provider answered {status}"
    said = body[:_MAX_CHARS_READ].lower()
    barred = "key" if status == 401 else _barred_by(said) or _BARRED_BY_STATUS.get(status, "")
    if "failed_generation" in said or any(sign in said for sign in _GARBLED):
        # The body quotes the model, whose text is not an error's.
        return ModelError(f"{heading}: it could not parse what the model wrote", Fault.GARBLED)
    if barred == "key":
        # Providers quote part of a wrong key.
        return ModelError(f"{heading}: it does not accept the operator's API key", Fault.BARRED, refusal=barred)
    if status == 413 or any(sign in said for sign in _TOO_LONG):
        fault = Fault.TOO_LONG
    elif any(sign in said for sign in _OF_THIS_REQUEST):
        fault = Fault.LASTING
    elif barred:
        fault = Fault.BARRED
    else:
        # Groq's 498 means that it has no capacity.
        fault = Fault.OUTAGE if status in (408, 409, 429, 498) or status >= 500 else Fault.LASTING
    message = f"{heading}: {' '.join(body[:_MAX_CHARS_SHOWN].split())}"
    return ModelError(message, fault, _retry_after(headers), barred if fault is Fault.BARRED else "")


def _barred_by(said: str) -> str:
    return next((what for what, signs in _BARRED.items() if re.search("|".join(signs), said)), "")


def status_of(error: object) -> int:
    """The status that an error under status 200 stands for. One that does not say is the provider's own failure."""
    for code in (str(error.get("code")), str(error.get("type"))) if isinstance(error, dict) else ():
        if len(code) == 3 and code.isdecimal() and int(code) >= 400:
            return int(code)
        if code in _STATUSES:
            return _STATUSES[code]
        # The Responses API has a dozen codes for an image that it cannot use, and several for its policies.
        if "image" in code or "policy" in code:
            return 400
    return 500


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    return 0
