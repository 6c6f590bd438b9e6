"""What the operator sets, through `REPASSE_*` environment variables."""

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
"""In US dollars, for a million tokens or a minute of audio."""
Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Provider(BaseModel, extra="forbid"):
    api: Literal["chat", "responses", "anthropic"] | None = None
    base_url: str | None = None
    api_key: SecretStr | None = None
    extra_headers: dict[str, SecretStr] = {}
    workspaces: Names = []
    """The workspaces that may use it. Empty: all."""


class ProfileOverride(BaseModel, extra="forbid"):
    """Changes what `profiles.py` and `prices.py` say of some models. A field left unset keeps its value."""

    models: Names
    """Patterns over `PROVIDER/MODEL`, in which `*` stands for any text."""
    sampling: bool | None = None
    forced_tools: bool | None = None
    structured_output: bool | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] | None = None
    structured_output_with_tools: bool | None = None
    cache_breakpoints: bool | None = None
    cache_control: bool | None = None
    cache_seconds: int | None = Field(default=None, ge=0)
    reasoning_content: bool | None = None
    tools_without_reasoning: bool | None = None
    thought_signatures: bool | None = None
    pdf_as_image: bool | None = None
    images: bool | None = None
    documents: bool | None = None
    input_price: Price | None = None
    output_price: Price | None = None
    cache_read_price: Price | None = None
    cache_write_price: Price | None = None
    minute_price: Price | None = None
    extra_body: Annotated[dict[str, Any], AfterValidator(_only_extra)] = {}


class McpCommand(BaseModel, extra="forbid"):
    command: str
    """Split into words as a shell would, and run with no shell."""
    workspaces: Names = []


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="REPASSE_", env_nested_delimiter="__", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: SecretStr | None = None
    database_connections: int = Field(default=10, ge=2)
    data_dir: Path = Path(".repasse")
    media_url: str | None = Field(default=None, pattern=r"^(s3://[^/]|file:///)")
    """Where files are kept. Unset: in the data folder on SQLite, and nowhere on PostgreSQL."""

    address: str | None = None
    config_address: str | None = None
    router_address: str | None = None
    executor_address: str | None = None
    crm_address: str | None = None
    metrics_port: Port | None = None
    health_port: Port | None = None
    """A second port with health checks alone, in plaintext, for probes that cannot speak TLS."""
    channels_port: Port | None = None
    """Where the channels service takes webhooks, over HTTP. Unset: it is off, except in a local `repasse serve`."""
    channels_url: str | None = None
    """Where the outside reaches that port, for `repasse connections`."""
    http_port: Port | None = None
    """Where the public RPCs are served as JSON. Unset: that service is off."""
    console_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """Where staff reach the console, for the links in alerts."""
    connection_age_seconds: float = Field(default=60, ge=0.1, le=86_400)
    """After this long a caller is asked to connect again, which is when it finds new replicas."""

    tls: bool = False
    """Calls over TLS, trusting the public authorities. A certificate or a CA file turns it on too."""
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_ca_file: Path | None = None
    tls_client_ca_file: Path | None = None
    tls_server_name: str | None = None

    log_format: Annotated[Literal["text", "json"], BeforeValidator(_lower)] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = "info"
    otlp_endpoint: str | None = None

    admin_key: SecretStr | None = None
    service_token: SecretStr | None = None
    secret_key: SecretStr | None = None
    api_key: SecretStr | None = None
    console_secret: SecretStr | None = None
    """Encrypts the console's cookie. Unset: a random one, so that a restart signs everyone out."""

    providers: dict[str, Provider] = {}
    profiles: dict[str, ProfileOverride] = {}
    mcp_commands: dict[str, McpCommand] = {}
    allowed_tool_hosts: Names = []

    lease_seconds: float = Field(default=15, ge=1)
    turn_deadline_seconds: float = Field(default=300, gt=0)
    """How long a turn goes on retrying one of our own services."""
    max_turns_in_flight: int = Field(default=512, ge=1)
    max_unanswered_messages: int = Field(default=10_000, ge=1)
    learn_every: int = Field(default=200, ge=1, le=5_000)
    """The new examples that start a training."""
    delivery_expiry_seconds: float | None = Field(default=None, ge=1, le=10 * 366 * 86_400)
    """The age at which an unacknowledged delivery fails. Unset: a day for a connection's, and never for others."""
    webhook_retry_seconds: float = Field(default=3 * 86_400, ge=1, le=366 * 86_400)
    """How long a webhook's posts may fail before it is switched off."""
    shutdown_delay_seconds: float = Field(default=0, ge=0)
    """How long a service works on as usual after SIGTERM, while load balancers learn that it is not serving."""
    shutdown_seconds: float = Field(default=20, ge=0)
    """How long work in flight gets to finish after SIGTERM."""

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
