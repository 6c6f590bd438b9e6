"""OpenTelemetry traces. While they are off, nothing of OpenTelemetry is imported or run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from ..errors import RepasseError, StartupError
from ..settings import Settings

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

HEADER = "traceparent"
_NO_SPAN = nullcontext()
_tracer: "_Tracer | None" = None


def span(name: str, parent: str = "", **attributes: str | int | float | bool) -> AbstractContextManager[None]:
    """A span for the length of the block: the child of `parent`, a W3C traceparent, or else of the current span."""
    return _tracer.span(name, parent, attributes) if _tracer else _NO_SPAN


def current_parent() -> str:
    """The current span as a W3C traceparent, or "" if there is none."""
    return _tracer.current_parent() if _tracer else ""


@contextmanager
def exporting(settings: Settings, service: str) -> Iterator[None]:
    """Turns traces on for the length of the block, if the settings name a collector."""
    global _tracer
    if not settings.otlp_endpoint:
        yield
        return
    provider = _provider(settings.otlp_endpoint, service)
    _tracer = _Tracer(provider)
    try:
        yield
    finally:
        _tracer = None
        provider.shutdown()


def _provider(endpoint: str, service: str) -> "TracerProvider":
    try:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import SERVICE_NAME, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise StartupError("REPASSE_OTLP_ENDPOINT needs the `tracing` extra: pip install '.[tracing]'") from None
    provider = TracerProvider(resource=Resource.create({SERVICE_NAME: service}))
    # The timeout bounds how long a collector that is down can hold up the process's exit.
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=3)))
    return provider


class _Tracer:
    def __init__(self, provider: "TracerProvider") -> None:
        from opentelemetry.trace import StatusCode
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._spans = provider.get_tracer("repasse")
        self._headers = TraceContextTextMapPropagator()
        self._failed = StatusCode.ERROR

    @contextmanager
    def span(self, name: str, parent: str, attributes: dict[str, str | int | float | bool]) -> Iterator[None]:
        context = self._headers.extract({HEADER: parent}) if parent else None
        # An exception's own words can quote a contact's message, so only its kind is recorded.
        with self._spans.start_as_current_span(
            name, context, attributes=attributes, record_exception=False, set_status_on_exception=False
        ) as current:
            try:
                yield
            except Exception as error:
                current.set_status(
                    self._failed, error.reason if isinstance(error, RepasseError) else type(error).__name__
                )
                raise

    def current_parent(self) -> str:
        headers: dict[str, str] = {}
        self._headers.inject(headers)
        return headers.get(HEADER, "")
