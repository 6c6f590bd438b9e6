"""A request to a model as text for a person to read. It is the same for every API, and holds no setting or key."""

import json
from collections.abc import Iterator, Sequence

from .dialogue import Exchange, Prompt

_MAX_CHARS = 100_000


def shown(prompt: Prompt, exchanges: Sequence[Exchange]) -> str:
    text = "\n\n".join(f"── {title} ──\n{body}" for title, body in _sections(prompt, exchanges) if body)
    if len(text) <= _MAX_CHARS:
        return text
    half = _MAX_CHARS // 2
    return f"{text[:half]}\n\n── {len(text) - _MAX_CHARS:,} characters are not shown ──\n\n{text[-half:]}"


def _sections(prompt: Prompt, exchanges: Sequence[Exchange]) -> Iterator[tuple[str, str]]:
    for tool in prompt.tools:
        yield f"tool {tool.name}", f"{tool.description}\n{json.dumps(tool.parameters, ensure_ascii=False)}"
    yield "system", str(prompt.system())
    for message in prompt.messages():
        yield message["role"], message["content"]
    for text, results, told in exchanges:
        yield "assistant", "\n".join([text, *(f"{done.call.name}({done.call.arguments})" for done in results)]).strip()
        for done in results:
            yield f"result of {done.call.name}", done.text
        yield "user", told
