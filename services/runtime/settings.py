"""What the operator sets, through `REPASSE_*` environment variables.

The docstrings below, and the comments that head each group of `Settings`, become docs/reference/settings.md.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from .errors import StartupError
from .workspaces import owning_workspace

DEFAULT_PORT = 50051
SCRIPTED = "scripted"
_BUILT_IN_PROVIDERS = ("anthropic", "openai", SCRIPTED)


def _split_commas(value: object) -> object:
    return [item.strip().lower() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _only_extra(body: dict[str, Any]) -> dict[str, Any]:
    if own := body.keys() & {"messages", "input", "tools", "stream"}:
        raise ValueError(f"`{min(own)}` is Repasse's to set")
    return body


Port = Annotated[int, Field(ge=1, le=65_535)]
Price = Annotated[float, Field(ge=0, le=1_000_000, allow_inf_nan=False)]
Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Provider(BaseModel, extra="forbid"):
    """A provider serves models. Its `<NAME>` is what stands before the slash in an agent's `model`. `openai`,
    `anthropic` and `scripted` are built in, and the first two also read `OPENAI_API_KEY` and `ANTHROPIC_API_KEY`."""

    api: Literal["chat", "responses", "anthropic"] | None = None
    """The API that it speaks. Required, unless it is built in."""
    base_url: str | None = None
    """Where it is. Required, unless it is built in."""
    api_key: SecretStr | None = None
    """Its key. Any text, if the server takes none."""
    extra_headers: dict[str, SecretStr] = {}
    """A JSON object of headers for each request."""
    workspaces: Names = []
    """The workspaces that may use it. Unset: all."""


class ProfileOverride(BaseModel, extra="forbid"):
    """A profile changes what Repasse sends to some models, or their price. Its `<NAME>` is any label, and profiles
    apply in the order of their names. A field left unset keeps its built-in value."""

    models: Names
    """Patterns over `PROVIDER/MODEL`, in which `*` stands for any text."""
    sampling: bool | None = None
    """Whether `temperature` and `top_p` are sent."""
    forced_tools: bool | None = None
    """Whether a routing-only request may oblige the model to call a tool."""
    structured_output: bool | None = None
    """Whether an `output_schema` goes to the provider, besides the prompt."""
    max_tokens: int | None = Field(default=None, ge=1)
    """The most tokens in a response, for an agent that sets no limit."""
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] | None = None
    """What the `chat` API calls that limit."""
    structured_output_with_tools: bool | None = None
    """Whether a request that offers tools may also have structured output. Groq needs `false`."""
    cache_breakpoints: bool | None = None
    """Whether requests to the `chat` and `responses` APIs get cache breakpoints."""
    cache_control: bool | None = None
    """Whether those are Anthropic's `cache_control`, as for Claude, and not `prompt_cache_breakpoint`. Only `chat` can
    carry it."""
    cache_seconds: int | None = Field(default=None, ge=0)
    """How long the provider keeps a cached prompt, or 0 if it has no cache. The router reads this one."""
    reasoning_content: bool | None = None
    """Whether `chat` gets `reasoning_content` on each of the assistant's messages."""
    tools_without_reasoning: bool | None = None
    """Whether `chat` gets `reasoning_effort: none` beside tools."""
    thought_signatures: bool | None = None
    """Whether `chat` gets Google's stand-in for a signature on a tool call that is replayed."""
    pdf_as_image: bool | None = None
    """Whether `chat` gets a PDF as an `image_url`, and not as a `file`."""
    images: bool | None = None
    """Whether the model gets contacts' images."""
    documents: bool | None = None
    """Whether the model gets contacts' PDFs."""
    input_price: Price | None = None
    """US dollars for a million prompt tokens, in place of the listed price."""
    output_price: Price | None = None
    """The same, for response tokens."""
    cache_read_price: Price | None = None
    """The same, for prompt tokens that were read from a cache."""
    cache_write_price: Price | None = None
    """The same, for prompt tokens that were written to a cache."""
    minute_price: Price | None = None
    """US dollars for a minute of transcribed audio."""
    extra_body: Annotated[dict[str, Any], AfterValidator(_only_extra)] = {}
    """A JSON object of fields for each request. `null` removes a field. It cannot set `messages`, `input`, `tools` or
    `stream`."""


class McpCommand(BaseModel, extra="forbid"):
    """A stdio MCP server, which a workspace file names as `stdio: <name>`. Give it to config and the executor."""

    command: str
    """What starts it. Split into words as a shell would, and run with no shell."""
    workspaces: Names = []
    """The workspaces that may use it. Unset: all."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="REPASSE_", env_nested_delimiter="__", env_ignore_empty=True, hide_input_in_errors=True
    )

    # Keys
    #
    # One-process `repasse serve` makes whichever of the first three is missing, and keeps it in the data folder. A
    # service that runs alone refuses to start without those that it needs. `openssl rand -hex 32` makes a good value.
    admin_key: SecretStr | None = None
    """The operator's key, which reaches every workspace. The same in every service."""
    service_token: SecretStr | None = None
    """What the services show each other. The same in every service."""
    secret_key: SecretStr | None = None
    """Encrypts the workspaces' secrets. Only config needs it. If it changes, each secret must be set again."""
    console_secret: SecretStr | None = None
    """Encrypts the console's cookie. Set it so that sign-ins outlast a restart and work across replicas. Unset:
    random."""
    api_key: SecretStr | None = None
    """The key that the command and the Python client send."""

    # Storage
    #
    # Services may share a database or have one each. The executor needs none.
    database_url: SecretStr | None = None
    """`postgresql://USER:PASSWORD@HOST:PORT/DATABASE`. Unset: SQLite, in the data folder."""
    database_connections: int = Field(default=10, ge=2)
    """The most PostgreSQL connections that each replica of config, crm, channels or the router opens."""
    data_dir: Path = Path(".repasse")
    """The folder for SQLite files and generated keys. `--data-dir` overrides it."""
    media_url: str | None = Field(default=None, pattern=r"^(s3://[^/]|file:///)")
    """Where the router keeps files: `s3://BUCKET/PREFIX`, or `file:///FOLDER`. Unset: the data folder on SQLite, and
    the database on PostgreSQL."""

    # Addresses and ports
    #
    # An address is a gRPC target: `HOST:PORT`, `dns:///HOST:PORT`, or `ipv4:IP:PORT,IP:PORT` for a fixed list of
    # replicas. A service's own gRPC port is set by `--port` and `--host` of `repasse serve`.
    address: str | None = None
    """Where every service without an address of its own is. Without it, a service calls the others within its own
    process, and a client looks on 127.0.0.1:50051."""
    config_address: str | None = None
    """Where config is. Every other service calls it."""
    router_address: str | None = None
    """Where the router is. Clients and every other service call it: the executor, for one, reports what it spends."""
    executor_address: str | None = None
    """Where the executor is. Only the router calls it."""
    crm_address: str | None = None
    """Where crm is. The router, config and clients call it."""
    channels_port: Port | None = None
    """Turns on the channels service, which takes webhooks over HTTP on this port. Unset: off, or 8081 for a
    `repasse serve` that makes its own operator's key."""
    channels_url: str | None = None
    """Where the outside reaches that port, for `repasse connections` and the console to show."""
    http_port: Port | None = None
    """Turns on the HTTP service, which serves the public RPCs as JSON on this port. Unset: off."""
    console_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """Where staff reach the console, for the links in webhooks' alerts. The router and config read it. Unset:
    `http://127.0.0.1:8080`."""
    metrics_port: Port | None = None
    """Serves Prometheus metrics over HTTP on this port, with no key. Unset: off."""
    health_port: Port | None = None
    """A second gRPC port with health checks alone, in plaintext, for probes that cannot speak TLS. Unset: off."""
    connection_age_seconds: float = Field(default=60, ge=0.1, le=86_400)
    """After this long a caller is asked to connect again, which is when it finds new replicas. Calls in flight go
    on."""

    # TLS
    #
    # Files are PEM, and are read once at the start.
    tls: bool = False
    """Makes a client call over TLS, trusting the public authorities. A certificate or a CA file turns it on too."""
    tls_cert_file: Path | None = None
    """The certificate that a service presents, and that any caller presents under mutual TLS."""
    tls_key_file: Path | None = None
    """That certificate's private key, unencrypted."""
    tls_ca_file: Path | None = None
    """The authorities that a caller trusts. Unset: the public ones."""
    tls_client_ca_file: Path | None = None
    """Makes a service require of every caller a certificate from these authorities."""
    tls_server_name: str | None = None
    """The name that a caller looks for in the service's certificate. Unset: the address's host."""

    # Models
    #
    # Give these to both config, which validates files against them, and the executor. Only the executor needs the keys.
    providers: dict[str, Provider] = {}
    profiles: dict[str, ProfileOverride] = {}

    # Tools
    allowed_tool_hosts: Names = []
    """Hosts on private or loopback addresses that any workspace may call, each as `HOST` or `HOST:PORT`. The executor
    reads it for HTTP tools and MCP servers, the router for webhooks, and channels for connections. Unset: none."""
    mcp_commands: dict[str, McpCommand] = {}

    # Turns, background work and stopping
    max_turns_in_flight: int = Field(default=512, ge=1)
    """The most turns that one router runs at once. Further messages are stored and wait."""
    max_unanswered_messages: int = Field(default=10_000, ge=1)
    """The most messages that may wait in one workspace. Past it, new ones are refused with `BACKLOG_FULL`."""
    delivery_expiry_seconds: float | None = Field(default=None, ge=1, le=10 * 366 * 86_400)
    """The age at which an unacknowledged delivery fails. Unset: a day for a connection's, and never for others."""
    webhook_retry_seconds: float = Field(default=3 * 86_400, ge=1, le=366 * 86_400)
    """How long a webhook's posts may fail before it is switched off."""
    learn_every: int = Field(default=200, ge=1, le=5_000)
    """How many new examples start a training, for an orchestrator that learns."""
    lease_seconds: float = Field(default=15, ge=1)
    """How long a turn stays with a router that has gone silent, before another takes it over."""
    turn_deadline_seconds: float = Field(default=300, gt=0)
    """How long a turn goes on retrying one of Repasse's own services, before it fails."""
    shutdown_delay_seconds: float = Field(default=0, ge=0)
    """How long a service works on as usual after SIGTERM, while load balancers learn that it is not serving."""
    shutdown_seconds: float = Field(default=20, ge=0)
    """How long turns in flight, and then calls in flight, each get to finish after that delay."""

    # Logs and traces
    log_format: Annotated[Literal["text", "json"], BeforeValidator(_lower)] = "text"
    """How a line of the log is written. The image sets `json`."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = "info"
    """The least level that is logged. `debug` adds exceptions' own words, which can quote a message."""
    otlp_endpoint: str | None = None
    """An OpenTelemetry collector's gRPC address, such as `http://collector:4317`. Unset: off."""

    def address_of(self, service: str) -> str:
        own: str | None = getattr(self, f"{service}_address")
        return own or self.address or f"127.0.0.1:{DEFAULT_PORT}"

    def secret(self, name: Literal["admin_key", "service_token", "secret_key"]) -> str:
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise StartupError(f"set REPASSE_{name.upper()} to a long random value, the same in every service")
        return value.get_secret_value()

    def providers_of(self, workspace: str) -> list[str]:
        providers = {name: Provider() for name in _BUILT_IN_PROVIDERS} | self.providers
        return sorted(name for name, provider in providers.items() if _admits(provider.workspaces, workspace))

    def mcp_commands_of(self, workspace: str) -> list[str]:
        return sorted(name for name, command in self.mcp_commands.items() if _admits(command.workspaces, workspace))


def _admits(workspaces: list[str], workspace: str) -> bool:
    return not workspaces or owning_workspace(workspace) in workspaces
