"""HTTP tools: a workspace's templates and a model's arguments become one request."""

import json
from collections.abc import Mapping
from functools import partial
from urllib.parse import urlencode

import httpx2

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.workspace_pb2 import HTTP_METHOD_GET, HttpMethod, HttpTool

from ...runtime.outside.failures import CallFailed
from ...team.events import SECRET_PREFIX, secrets_in
from ...team.request_templates import Unset, Values, check_size, fill_headers, fill_json, fill_url
from ...team.schemas import mismatch_of
from ...team.templates import FIELD_PREFIX, as_text, keys_in
from ...team.tools import UPDATE_CONTACT, writes
from ..models.dialogue import Json, ToolSpec
from .contact import may_write
from .integrations.access import Integrations, idempotency_key, seconds_for
from .outside_calls import OutsideCall, OutsideCalls, sandbox_headers
from .parameters import Parameters, parameters_of
from .tool import RESULT_CHARS, Tool, ToolError, within_limit


def http_tools(request: RunRequest, integrations: Integrations, calls: OutsideCalls) -> list[Tool]:
    tools = []
    for tool in request.http_tools:
        parameters = parameters_of(tool.parameters)
        spec = ToolSpec(tool.name, tool.description or tool.name, parameters.schema)
        tools.append(Tool(spec, partial(_call, request, integrations, calls, tool, parameters), "http"))
    return tools


async def _call(
    request: RunRequest,
    integrations: Integrations,
    calls: OutsideCalls,
    tool: HttpTool,
    parameters: Parameters,
    given: Json,
) -> str:
    _check_declared(parameters, given)
    arguments = parameters.restored(given)
    if tool.parameters and (fault := await mismatch_of(request.workspace, tool.parameters, arguments)):
        raise ToolError("The arguments do not match the tool's schema.", f"The fault is {fault}")
    approval = tool.approval if tool.HasField("approval") else None
    send, describe = (
        partial(_send, request, integrations, tool, arguments),
        partial(_describe, request, tool, arguments),
    )
    if approval:
        describe()  # Nobody is asked to approve a request that cannot be made.
    source = RunRequest(http_tools=[tool] if approval else [])
    return await calls.make(OutsideCall(tool.name, arguments, writes(tool), approval, send, describe, source))


def _describe(request: RunRequest, tool: HttpTool, arguments: Json) -> str:
    secrets = {SECRET_PREFIX + name: "SECRET" for template in _templates(tool) for name in secrets_in(template)}
    sent = _filled(request, tool, arguments, secrets)
    return f"{sent.method} {sent.url} {sent.content.decode()}".strip()


def _filled(request: RunRequest, tool: HttpTool, arguments: Json, secrets: Mapping[str, str]) -> httpx2.Request:
    known = {key: value for key, value in request.tool_values.items() if value.strip()}
    values = {**known, **{f"args.{name}": value for name, value in arguments.items()}, **secrets}
    check_size(_templates(tool), values)
    try:
        return _request(tool, arguments, values)
    except httpx2.InvalidURL:
        raise CallFailed("the URL is too long or not valid") from None
    except Unset as unset:
        raise ToolError(f"Nothing was sent, because {unset}.", _way_to_set(unset.key, request)) from None


def _way_to_set(key: str, request: RunRequest) -> str:
    if key.startswith("args."):
        return f"Call again with `{key.removeprefix('args.')}`."
    writable = [FIELD_PREFIX + field.key for field in request.contact_fields if may_write(field)]
    may_save = key in ("contact.name", *writable) or (key.startswith(FIELD_PREFIX) and not request.contact_fields)
    if may_save and UPDATE_CONTACT.name in request.built_in_tools:
        return f"Save it with {UPDATE_CONTACT.name}, and call again. If the contact has not given it, ask them."
    return "You cannot set it, so say that you cannot do this now."


async def _send(request: RunRequest, integrations: Integrations, tool: HttpTool, arguments: Json) -> str:
    secrets = await integrations.secrets.named_in(request.workspace, _templates(tool))
    sent = _filled(request, tool, arguments, secrets.values)
    sent.headers.update(sandbox_headers(request.workspace))
    sent.headers.setdefault("idempotency-key", idempotency_key(request, tool.name, arguments))
    seconds, chars = seconds_for(tool.timeout), RESULT_CHARS + secrets.longest
    answer = await integrations.http.send(request.workspace, sent, seconds=seconds, chars=chars)
    text = secrets.hide(answer.text)
    if not answer.whole and secrets.longest:
        # The reading may have stopped in the middle of a secret.
        text = text[: -secrets.longest]
    text = within_limit(text, whole=answer.whole)
    if not 200 <= answer.status < 300:
        raise ToolError(f"The server answered {answer.status}.", text)
    return text if text.strip() else f"The server answered {answer.status}, with no text."


def _check_declared(parameters: Parameters, given: Json) -> None:
    """An argument that the workspace did not declare would reach its API as a field of the model's choosing."""
    declared = parameters.schema["properties"]
    unknown = given.keys() - declared.keys() - {parameters.own_names.get(name) for name in declared}
    if unknown and "additionalProperties" not in parameters.schema:
        raise ToolError(f"The arguments are: {', '.join(declared) or 'none'}.", f"There is no {min(unknown):.200}.")


def _request(tool: HttpTool, arguments: Json, values: Values) -> httpx2.Request:
    method = HttpMethod.Name(tool.method or HTTP_METHOD_GET).removeprefix("HTTP_METHOD_")
    url = httpx2.URL(fill_url(tool.url, values))
    used = {key for template in _templates(tool) for key in keys_in(template)}
    # Of two parameters of one name many servers read the last, so the model could displace one that the engine fills.
    taken = httpx2.QueryParams(tool.url.partition("?")[2]).keys() | url.params.keys()
    rest = {name: value for name, value in arguments.items() if f"args.{name}" not in used and name not in taken}
    body: object = None
    if tool.body:
        body = fill_json(json.loads(tool.body), values)
    elif method not in ("GET", "DELETE"):
        body = rest
    elif query := _query(rest):
        url = url.copy_with(query=b"&".join(filter(None, (url.query, query.encode()))))
    return httpx2.Request(method, url, headers=fill_headers(tool.headers, values), json=body)


def _query(arguments: Json) -> str:
    lists = {name: value if isinstance(value, list) else [value] for name, value in arguments.items()}
    return urlencode([(name, as_text(item)) for name, items in lists.items() for item in items if item is not None])


def _templates(tool: HttpTool) -> list[str]:
    return [tool.url, *tool.headers.values(), tool.body]
