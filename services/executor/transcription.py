"""Turns a voice note into text at OpenAI's `/audio/transcriptions`, which Groq, vLLM and others also speak."""

import asyncio
import time
from itertools import count
from typing import Any

from prometheus_client import Counter

from repasse.internal.v1.executor_pb2 import RunRequest, TranscribeRequest, TranscribeResponse
from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET, FAILURE_REASON_CONFIGURATION, FAILURE_REASON_MODEL, TurnError

from ..runtime.retry import backoff
from ..runtime.times import seconds_in
from ..team.prices import Usage
from ..team.spending import CapReached
from .models.dialogue import Fault, ModelError, string
from .models.health import FAULTS
from .models.meter import RunUsage
from .models.providers import Providers, ProviderUnusable
from .steps import StepRecorder
from .text import clean

_TRIES = 4
_MAX_CHARS = 100_000
# Providers go by the name's ending, and refuse Ogg/Opus as `.opus` or `.oga`. Other types end as they are called.
_ENDINGS = {"mpeg": "mp3", "mp4": "m4a"}

_TRANSCRIPTIONS = Counter(
    "repasse_transcriptions",
    "Audio files sent to be transcribed. `outcome` is `heard`, `silent` or `failed`. Each request also counts as a "
    "model call",
    ["outcome"],
)


async def transcribe(request: TranscribeRequest, providers: Providers, run_usage: RunUsage) -> TranscribeResponse:
    response, steps = TranscribeResponse(), StepRecorder(RunRequest(), run_usage)
    try:
        response.text = await _with_retries(request, providers, run_usage, steps)
    except ProviderUnusable as error:
        response.failure.CopyFrom(TurnError(reason=FAILURE_REASON_CONFIGURATION, message=str(error)))
    except CapReached as why:
        response.failure.CopyFrom(TurnError(reason=FAILURE_REASON_BUDGET, message=why.message))
    except ModelError as error:
        # A refused account holds no turn back here, since its agent can still ask the contact to write.
        passing = error.fault is Fault.OUTAGE
        response.failure.CopyFrom(TurnError(reason=FAILURE_REASON_MODEL, message=clean(str(error)), passing=passing))
    _TRANSCRIPTIONS.labels("failed" if response.HasField("failure") else "heard" if response.text else "silent").inc()
    response.steps.extend(steps.take().steps)
    response.lines.extend(run_usage.take())
    return response


async def _with_retries(
    request: TranscribeRequest, providers: Providers, run_usage: RunUsage, steps: StepRecorder
) -> str:
    model, subtype = request.model, request.mime_type.partition("/")[2]
    endpoint = providers.openai_endpoint(request.workspace, model, "transcription")
    model_usage = providers.model_usage(run_usage, model, "transcription")
    file = f"audio.{_ENDINGS.get(subtype, subtype)}", request.content, request.mime_type
    deadline, waits, tries = time.perf_counter() + seconds_in(request.timeout), backoff(0.25, 10), count(1)
    while True:
        start = time.perf_counter()
        try:
            async with asyncio.timeout(deadline - start):
                text, usage = await endpoint.transcribe(model_usage, file, request.seconds, _read)
        except (TimeoutError, ModelError) as raised:
            timed_out = not isinstance(raised, ModelError)
            error = raised if isinstance(raised, ModelError) else ModelError("no transcript came in time", Fault.OUTAGE)
            steps.model_call(model, start, Usage(), "timeout" if timed_out else "error", error)
            if error.fault is Fault.OUTAGE:
                providers.health.failed(model, request.workspace)
            wait = max(next(waits), error.retry_after)
            most = FAULTS if request.may_wait and error.fault is Fault.OUTAGE else _TRIES
            may_pass = error.fault in (Fault.OUTAGE, Fault.GARBLED) and next(tries) < most
            if not may_pass or time.perf_counter() + wait >= deadline:
                raise error from None
            await asyncio.sleep(wait)
        else:
            steps.model_call(model, start, usage, "ok")
            providers.health.answered(model)
            return text


def _read(answer: Any, usage: Usage) -> tuple[str, Usage]:
    return clean(string(answer["text"])[:_MAX_CHARS]).strip(), usage
