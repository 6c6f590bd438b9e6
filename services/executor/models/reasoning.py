"""Takes a model's private reasoning, and its chat template's tokens, out of text in which a server left them."""

import re

_WORDS = "(?:[a-z]{1,8}:)?(?:think|thinking|thoughts?|reasoning|scratchpad)"
# Qwen and DeepSeek first; then Mistral, Kimi and Gemma.
_THOUGHT = re.compile(
    rf"(?P<opens><{_WORDS}\s?>|\[THINK\]|◁think▷|<\|channel>|<\|begin_of_thought\|>)"
    rf"|(?P<closes></{_WORDS}\s?>|\[/THINK\]|◁/think▷|<channel\|>|<\|end_of_thought\|>)",
    re.IGNORECASE,
)
# gpt-oss writes in channels, of which only `final` is for the reader. Some servers drop the tokens and keep the words.
_CHANNEL = re.compile(
    r"<\|(?:channel|message)\|>|assistant(?:final|analysis|commentary)|\A(?:analysis|commentary|final)(?=[A-ZÀ-Ý¡¿{])"
)
_FINAL = re.compile(
    r"(?:<\|channel\|>\s?|\A)final(?:[^<]{0,20}(?:<\|constrain\|>[^<]{0,20})?<\|message\|>|(?=[A-ZÀ-Ý¡¿{]))|assistantfinal"
)
_TURN_START = re.compile(
    r"(?:<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|assistant\n\n|<\|begin_of_text\|>"
    r"|<\uff5cbegin▁of▁sentence\uff5c>|<\uff5cAssistant\uff5c>|\s)*+"
)
_TURN_END = re.compile(
    r"<[|\uff5c](?:im_end|im_start|endoftext|eot_id|eot|end_of_text|end▁of▁sentence|User|end|return)[|\uff5c]>"
)


def without_reasoning(text: str) -> str:
    if "<" in text or "[" in text or "◁" in text:
        text = _without_thoughts(text)
    return text.strip()


def final_words(text: str) -> str:
    """What is left for the reader, without other channels, or a turn that the model went on to imagine."""
    if _CHANNEL.search(text):
        ends = [found.end() for found in _FINAL.finditer(text)]
        text = text[ends[-1] :] if ends else ""
        if further := _CHANNEL.search(text, 1):
            text = text[: further.start()].removesuffix("<|start|>assistant")
    start = found.end() if (found := _TURN_START.match(text)) else 0
    end = found.start() if (found := _TURN_END.search(text, start)) else None
    return text[start:end].strip()


def _without_thoughts(text: str) -> str:
    kept: list[str] = []
    start: int | None = 0
    for tag in _THOUGHT.finditer(text):
        if tag["opens"] and start is not None:
            kept.append(text[start : tag.start()])
            start = None
        elif tag["closes"]:
            if start is not None:
                # The chat template opened the thought, so all that came before was part of it.
                kept.clear()
            start = tag.end()
    if start is not None:
        return "".join(kept) + text[start:]
    # A thought that never ends may have broken into a sentence.
    said = "".join(kept)
    return said if said.rstrip(" ").endswith((".", "!", "?", "\n")) else ""
