"""The form of the log. Each case is a process of its own, since logging is set up once for a process."""

import json
import os
import subprocess
import sys

PROGRAM = """
import logging, sys
from repasse.runtime.telemetry.logs import configure_logging, turn_id
from repasse.runtime.settings import Settings

configure_logging(Settings())
log = logging.getLogger("repasse.router")
logging.getLogger("openai").info("a prompt")
log.debug("detail")
log.info("two\\nlines")
turn_id.set("turn_1")
try:
    try:
        int(sys.argv[1])
    except ValueError as error:
        raise ExceptionGroup(sys.argv[1], [KeyError(sys.argv[1])]) from error
except Exception:
    log.exception("it failed")
"""


def log_with(**settings):
    env = os.environ | {f"REPASSE_LOG_{name.upper()}": value for name, value in settings.items()}
    return subprocess.run([sys.executable, "-c", PROGRAM, "private"], env=env, capture_output=True, text=True).stderr


def test_text_keeps_a_record_on_its_line_and_shows_the_turn():
    first, second = (line.split(" ", 1)[1] for line in log_with().splitlines()[:2])
    assert first == "INFO    repasse.router two\\nlines"
    assert second == "ERROR   repasse.router turn=turn_1 it failed"


def test_a_traceback_names_each_exception_and_quotes_none():
    before, during = map(json.loads, log_with(format="JSON").splitlines())
    assert ("turn_id" not in before, during["turn_id"]) == (True, "turn_1")
    kinds = [line for line in during["error"].splitlines() if not line.startswith(" ")]
    assert kinds == ["ValueError", "KeyError", "ExceptionGroup"]
    assert "private" not in during["error"]


def test_debug_adds_the_exceptions_words_but_never_a_librarys_chatter():
    log = log_with(level="DEBUG")
    assert "detail" in log
    assert "KeyError: 'private'" in log
    assert "a prompt" not in log
