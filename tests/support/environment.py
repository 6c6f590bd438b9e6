"""Keeps tests, and the processes that they start, away from the developer's keys and from any real provider."""

import os

_PREFIXES = ("OPENAI_", "ANTHROPIC_", "REPASSE_", "OTEL_", "AWS_", "WHATSAPP_")
_KEPT = ("REPASSE_LIVE_", "REPASSE_TEST_")


def isolate_environment():
    for name in list(os.environ):
        if (name.startswith(_PREFIXES) and not name.startswith(_KEPT)) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    # The built-in providers would otherwise default to the hosted APIs.
    os.environ.update(OPENAI_BASE_URL="http://127.0.0.1:9/v1", ANTHROPIC_BASE_URL="http://127.0.0.1:9")


def environment_in(folder):
    """This process's environment with no provider keys, and with `folder` as the home."""
    isolate_environment()
    return {**os.environ, "HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
