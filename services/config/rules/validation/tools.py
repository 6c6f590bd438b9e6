"""Checks HTTP tools and MCP servers."""

import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import parse_qs, urlsplit

from repasse.v1 import workspace_pb2 as pb

from ....team.json_schema import parse_json
from ....team.request_templates import CONTROL_CHARACTER
from ....team.templates import FIELD_PREFIX, PLACEHOLDER, keys_in
from ....team.tools import BUILT_IN
from ....translation import N_, _
from ..tree import AgentNode
from .checks import DAY, MINUTE, NAME, NAME_RULE, Checks, each, has_control_character, quoted
from .template_keys import braced, check_field_key

SECRET_NAME = re.compile(r"[A-Za-z0-9_]{1,64}")

_HEADER = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}")
_ENGINE_HEADERS = ("host", "content-length", "transfer-encoding")
_MAX_SECONDS = 10 * MINUTE


def check_tools(checks: Checks, roots: list[AgentNode]) -> None:
    tools, servers = list(each("tools", checks.file.tools)), list(each("mcp_servers", checks.file.mcp_servers))
    checks.unique((f"{at}.name", tool.name) for at, tool in tools)
    checks.unique((f"{at}.name", server.name) for at, server in servers)
    listed_in = {root: {name for node in root.subtree() for name in node.agent.tools} for root in roots}
    for at, tool in tools:
        _check_tool(checks, at, tool, [root for root in roots if tool.name in listed_in[root]])
    for at, server in servers:
        _check_server(checks, at, server)


def _check_tool(checks: Checks, at: str, tool: pb.HttpTool, users: list[AgentNode]) -> None:
    """`users` are the roots in whose teams the tool is listed."""
    checks.form(f"{at}.name", tool.name, NAME, NAME_RULE)
    if tool.name in BUILT_IN and BUILT_IN[tool.name].reserved:
        checks.fault(
            f"{at}.name",
            f"{tool.name!r} is a built-in tool; choose another name",
            sentence=_("Repasse already uses the name “%(name)s”. Choose another.", name=tool.name),
        )
    checks.required(f"{at}.description", tool.description, "the model reads it to know when to call the tool")
    checks.span(at, tool, "timeout", limit=_MAX_SECONDS)
    if checks.required(f"{at}.url", tool.url):
        check_url(checks, f"{at}.url", tool.url)
    check_headers(checks, at, tool.headers)
    _check_body(checks, f"{at}.body", tool)
    arguments = _arguments(checks, f"{at}.parameters", tool.parameters)
    check_approval(checks, f"{at}.approval", tool.approval, arguments)
    _check_arguments_are_sent(checks, at, tool, arguments or ())
    for field, key in _keys(at, tool.url, tool.headers, tool.body):
        if key.startswith("secret."):
            check_secret(checks, field, key)
        elif key.startswith("args."):
            if arguments is not None and (name := key.removeprefix("args.")) not in arguments:
                checks.unknown(field, f"{braced(key)} is not a property in `parameters`", name, arguments)
        elif key.startswith(FIELD_PREFIX):
            check_field_key(checks, field, key)
        elif key not in ("contact.id", "contact.address", "contact.name") and (
            lacking := next((root for root in users if key not in root.agent.variables), None)
        ):
            checks.fault(
                field,
                f"nothing supplies {braced(key)}; use contact.id, contact.address, contact.name, contact.fields.KEY, "
                f"secret.NAME or args.NAME, or add it to {lacking.field}.variables",
                sentence=_(
                    "Nothing gives %(key)s a value. Add it to the “Variables” of %(agent)s, or remove it.",
                    key=braced(key),
                    agent=lacking.agent.name,
                ),
            )


def _check_arguments_are_sent(checks: Checks, at: str, tool: pb.HttpTool, arguments: Collection[str]) -> None:
    used = {key for _field, key in _keys(at, tool.url, tool.headers, tool.body)}
    in_query = parse_qs(tool.url.partition("?")[2], keep_blank_values=True)
    for name in arguments:
        if (key := f"args.{name}") not in used and (tool.body or name in in_query):
            checks.warn(
                f"{at}.parameters",
                f"{quoted(name)} is never sent; put {braced(key)} in `{'body' if tool.body else 'url'}`, or remove it",
                sentence=_("Nothing uses %(key)s, so that argument is never sent.", key=braced(key)),
            )


def check_approval(checks: Checks, at: str, rule: pb.ApprovalRule, arguments: Collection[str] | None = None) -> None:
    """A misspelt name could let every call through."""
    if checks.schema(f"{at}.when", rule.when) and arguments is not None:
        when = json.loads(rule.when)
        for name in dict.fromkeys((*when.get("properties", ()), *when.get("required", ()))):
            if name not in arguments:
                checks.unknown(f"{at}.when", f"{quoted(name)} is not a property in `parameters`", name, arguments)
    checks.span(at, rule, "within", limit=30 * DAY)


def _check_body(checks: Checks, field: str, tool: pb.HttpTool) -> None:
    if not tool.body:
        return
    if tool.method in (pb.HTTP_METHOD_UNSPECIFIED, pb.HTTP_METHOD_GET):
        checks.fault(
            field,
            "is not sent with get; set `method: post`, or remove it",
            sentence=_("A GET has no body. Change the “Method”, or clear this."),
        )
    check_json(checks, field, tool.body)


def check_json(checks: Checks, field: str, template: str) -> None:
    try:
        parse_json(template)
    except ValueError as error:
        checks.fault(
            field,
            f"is not JSON: {error}; keep each template key inside a quoted string",
            sentence=_("This is not valid JSON. Check its quotes and commas, and keep each {{key}} inside quotes."),
        )


def _arguments(checks: Checks, field: str, parameters: str) -> Collection[str] | None:
    """The names of a tool's arguments, or None if its schema is too faulty to tell."""
    if not checks.schema(field, parameters):
        return None if parameters else ()
    schema = json.loads(parameters)
    if schema.get("type") != "object":
        checks.fault(
            field,
            "must have `type: object`, with each argument under `properties`",
            sentence=_('This needs "type": "object", with each argument under "properties".'),
        )
        return None
    return list(schema.get("properties", ()))


def _check_server(checks: Checks, at: str, server: pb.McpServer) -> None:
    checks.form(f"{at}.name", server.name, NAME, NAME_RULE)
    checks.span(at, server, "timeout", limit=_MAX_SECONDS)
    if bool(server.url) == bool(server.stdio):
        checks.fault(
            at,
            "needs exactly one of `url` and `stdio`",
            "URL_OR_STDIO",
            sentence=_("Give either a URL or a local command."),
        )
    if server.url:
        check_url(checks, f"{at}.url", server.url)
        check_headers(checks, at, server.headers)
    elif server.headers:
        checks.fault(
            f"{at}.headers",
            "has no effect without `url`; remove it",
            sentence=_("This has no effect without a “URL”. Clear it."),
        )
    operator = checks.operator
    if operator and server.stdio and server.stdio not in operator.settings.mcp_commands_of(operator.workspace):
        checks.fault(
            f"{at}.stdio",
            f"this workspace has no command {quoted(server.stdio)}; write the lower-case NAME of one that the "
            "operator has set in REPASSE_MCP_COMMANDS__<NAME>__COMMAND",
            sentence=_("“%(value)s” does not exist, or was renamed.", value=server.stdio),
        )
    for field, key in _keys(at, server.url, server.headers):
        check_only_secret(checks, field, key, "contacts share a connection, so only secrets are filled")


def check_only_secret(checks: Checks, field: str, key: str, why: str) -> None:
    """For a template that takes secrets, and nothing else."""
    if key.startswith("secret."):
        check_secret(checks, field, key)
    else:
        checks.fault(
            field,
            f"{braced(key)} cannot be used: {why}",
            sentence=_("%(key)s cannot be used here. Only secrets can, as {{secret.NAME}}.", key=braced(key)),
        )


def check_url(checks: Checks, field: str, url: str) -> None:
    plain = PLACEHOLDER.sub("{}", url)
    try:
        parts = urlsplit(plain)
        templated = "{" in parts.netloc or plain.startswith("{")
        sound = not templated and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        templated = sound = False
    if templated:
        checks.fault(
            field,
            "cannot have a template key in its scheme or host; write those out",
            sentence=_("Write the server's name out. A {{key}} can only come after it."),
        )
    elif not sound or re.search(r"\s", plain) or CONTROL_CHARACTER.search(plain):
        checks.fault(
            field,
            "is not a URL; write it as https://host/path, with %20 for a space",
            "MALFORMED",
            value=url,
            sentence=_("Write a whole address with no spaces, such as https://example.com/path."),
        )


def check_headers(checks: Checks, at: str, headers: Mapping[str, str], reserved: Collection[str] = ()) -> None:
    names = [(f"{at}.headers.{name[:100]}", name) for name in sorted(headers)]
    checks.unique(names, str.lower)
    for field, name in names:
        checks.form(field, name, _HEADER, N_("use letters, digits and '-' in a header's name"))
        if name.lower() in (*_ENGINE_HEADERS, *reserved):
            checks.fault(
                field,
                "is set by Repasse; remove it",
                sentence=_("Repasse sets the header %(name)s itself. Remove it.", name=name),
            )
        if CONTROL_CHARACTER.search(headers[name]):
            checks.fault(
                field, "holds a line break or another control character; remove it", sentence=has_control_character()
            )


def check_secret(checks: Checks, field: str, key: str) -> None:
    name = key.removeprefix("secret.")
    if not SECRET_NAME.fullmatch(name):
        checks.fault(
            field,
            f"{braced(key)} is not valid; a secret's name has 1-64 letters, digits or '_'",
            sentence=_("A secret's name has up to 64 letters without accents, digits or underscores."),
        )
    elif checks.operator and name not in checks.operator.secrets:
        checks.warn(
            field,
            f"the secret {name} is not set, so these calls fail until it is",
            "SECRET_NOT_SET",
            value=name,
            sentence=_("The secret %(value)s is not set. This fails until you add it under “Secrets”.", value=name),
        )


def _keys(at: str, url: str, headers: Mapping[str, str], body: str = "") -> list[tuple[str, str]]:
    templates = [("url", url), *((f"headers.{name[:100]}", headers[name]) for name in sorted(headers)), ("body", body)]
    return [(f"{at}.{field}", key) for field, template in templates for key in keys_in(template)]
