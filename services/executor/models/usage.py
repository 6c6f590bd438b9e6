"""Reads what a provider says that a request used, in any of the APIs' words, or estimates it."""

import re

from ...team.prices import Usage

# With 1,000 calls in a turn, a sum of these still fits the contract's 32 bits.
_MAX_TOKENS = 2_000_000
_MAX_SECONDS = 86_400

_BYTES_A_TOKEN = 4
_FILE = re.compile(rb'(?:;base64,|"data":")[A-Za-z0-9+/=]++')
_FILE_TOKENS = 1_500
_WRITTEN_TOKENS_A_SECOND = 50
_AUDIO_TOKENS_A_SECOND, _SPOKEN_TOKENS_A_SECOND = 10, 4


def usage_in(report: object) -> Usage:
    """`report` is an answer's `usage`. A faulty one is no reason to lose the answer."""
    if not isinstance(report, dict):
        return Usage()
    if "prompt_tokens" in report:
        given, details = _tokens(report, "prompt_tokens"), report.get("prompt_tokens_details")
        # Gemini and xAI bill reasoning as output, and count it only in the total.
        output = max(_tokens(report, "completion_tokens"), _tokens(report, "total_tokens") - given if given else 0)
    else:
        given, output = _tokens(report, "input_tokens"), _tokens(report, "output_tokens")
        details = report.get("input_tokens_details") or report.get("input_token_details")
        if details is None:
            # Anthropic's `input_tokens` leaves out what the cache had, and what it got.
            read, written = _tokens(report, "cache_read_input_tokens"), _tokens(report, "cache_creation_input_tokens")
            return Usage(given + read + written, output or _tokens(report, "completion_tokens"), read, written)
    read, written = _tokens(details, "cached_tokens"), _tokens(details, "cache_write_tokens")
    return Usage(given, output, read, written, _tokens(details, "audio_tokens"))


def estimate_of_text(request: bytes, answer: bytes | None, seconds: float, max_tokens: int | None) -> Usage:
    """With no `answer`, the model is taken to have been writing for all those seconds."""
    text, files = _FILE.subn(b"", request)
    written = int(seconds * _WRITTEN_TOKENS_A_SECOND) if answer is None else len(answer) // _BYTES_A_TOKEN
    limit = _MAX_TOKENS if max_tokens is None else max_tokens
    return Usage(len(text) // _BYTES_A_TOKEN + files * _FILE_TOKENS, min(written, limit))


def estimate_of_audio(seconds: float) -> Usage:
    heard = int(seconds * _AUDIO_TOKENS_A_SECOND)
    return Usage(heard, int(seconds * _SPOKEN_TOKENS_A_SECOND), audio_input=heard)


def seconds_in_usage(report: object) -> float:
    seconds = report.get("seconds") if isinstance(report, dict) else None
    return seconds if isinstance(seconds, int | float) and 0 < seconds <= _MAX_SECONDS else 0


def _tokens(report: object, key: str) -> int:
    count = report.get(key) if isinstance(report, dict) else None
    return min(max(count, 0), _MAX_TOKENS) if type(count) is int else 0
