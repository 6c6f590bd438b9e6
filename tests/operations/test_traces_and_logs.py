"""What four processes tell an operator about a conversation, and what they keep to themselves."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from repasse.client import NotFound
from repasse.runtime.telemetry import tracing
from repasse.v1.turn_pb2 import TURN_STATUS_FAILED
from tests.operations import office
from tests.support.processes import Deployment
from tests.support.stack import KEYS, SERVICES

PRIVATE = "segredo-do-contato"


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []
        """Each with the name of the service that sent it."""

    def Export(self, request, context):
        for batch in request.resource_spans:
            (service,) = (item.value.string_value for item in batch.resource.attributes if item.key == "service.name")
            self.spans += [(service, span) for scope in batch.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.fixture(scope="module")
async def seen(tmp_path_factory):
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    env = {"REPASSE_OTLP_ENDPOINT": endpoint, "REPASSE_LOG_FORMAT": "json"}
    try:
        async with Deployment(tmp_path_factory.mktemp("run"), env=env) as deployment, deployment.client() as client:
            await office.publish(client)
            await client.send(office.WORKSPACE, f"Quero contratar {PRIVATE}", contact="5531988880001")
            failed = await client.send(office.WORKSPACE, PRIVATE, contact="5531988880002")
            with pytest.raises(NotFound):
                await client.send(office.WORKSPACE, "Oi", agent_id=PRIVATE)
            # Stopping sends the spans that are still in memory.
            assert await asyncio.gather(*(process.stop() for process in deployment.processes)) == [0] * 4
    finally:
        server.stop(None)
    lines = [line for process in deployment.processes for line in process.log().splitlines()]
    return SimpleNamespace(spans=collector.spans, lines=lines, failed=failed)


def test_one_trace_follows_a_message_through_the_four_services(seen):
    sends = [span for _, span in seen.spans if span.name == "repasse.v1.RouterService/SendMessage"]
    root = min(sends, key=lambda span: span.start_time_unix_nano)
    trace = [(service, span) for service, span in seen.spans if span.trace_id == root.trace_id]
    assert {service for service, _ in trace} == {f"repasse.{name}" for name in SERVICES}
    assert {span.parent_span_id for _, span in trace if span != root} <= {span.span_id for _, span in trace}
    assert "repasse.internal.v1.CrmInternalService/ApplyChanges" in {span.name for _, span in trace}


def test_a_refused_calls_span_gives_the_reason(seen):
    assert Status(code=Status.STATUS_CODE_ERROR, message="AGENT_NOT_FOUND") in [span.status for _, span in seen.spans]


def test_every_line_is_json_and_a_failed_turn_is_found_by_its_id(seen):
    records = [json.loads(line) for line in seen.lines]
    assert all(record.keys() >= {"time", "level", "logger", "message"} for record in records)
    assert seen.failed.status == TURN_STATUS_FAILED
    assert seen.failed.id in {record.get("turn_id") for record in records}


def test_no_line_or_span_holds_a_message_or_a_key(seen):
    told = "\n".join([*seen.lines, *(str(span) for _, span in seen.spans)])
    assert [private for private in (PRIVATE, "5531988880002", *KEYS.values()) if private in told] == []


def test_with_no_collector_there_is_no_span():
    with tracing.span("turn", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"):
        assert tracing.current_parent() == ""
