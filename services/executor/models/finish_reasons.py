"""Whether a response is whole, by the reason that Chat Completions or Messages gives for its end."""

import re

from .dialogue import BROKE_OFF, REFUSED, TOKEN_LIMIT, Fault, ModelError

# Providers keep adding ways to stop short, so only these mean that the model had finished. Some servers give none.
_WHOLE = re.compile(
    r"|stop(_sequence)?|(end|pause)_turn|end|eos(_token)?|complete(d)?|finished|tool_(calls?|use)|function_call"
)
# The first that matches applies. Gemini joins two words, as in `content_filter: RECITATION`, or gives its own alone.
_CUT_SHORT = (
    ("context_window", "the prompt fills the model's context window", Fault.TOO_LONG),
    ("length|max_(output_)?tokens", TOKEN_LIMIT, Fault.LASTING),
    ("malformed|unexpected_tool", "the provider could not parse what the model wrote", Fault.GARBLED),
    ("recitation", "the provider stopped a response that repeated a published text", Fault.GARBLED),
    ("refusal", REFUSED, Fault.LASTING),
    ("filter|safety|prohibited|blocklist|spii", "the provider's content filter stopped the response", Fault.LASTING),
    ("schema_enforcement", "the provider could not make the response match its schema", Fault.LASTING),
    # OpenRouter, DeepSeek and vLLM, in that order.
    ("error|insufficient_system_resource|abort", BROKE_OFF, Fault.OUTAGE),
)


def cut_short(reason: str | None, native_reason: str | None = None) -> ModelError | None:
    """A gateway may say `stop`, and keep the upstream provider's own word in `native_reason`."""
    said = f"{reason} {native_reason}".lower()
    for signs, why, fault in _CUT_SHORT:
        if re.search(signs, said):
            return ModelError(why, fault)
    if _WHOLE.fullmatch((reason or "").lower()):
        return None
    return ModelError(f"the response ended early, for the reason {reason!r:.100}", Fault.GARBLED)
