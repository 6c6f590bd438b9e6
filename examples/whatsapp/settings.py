"""The bridge's `WHATSAPP_*` variables. The client reads REPASSE_ADDRESS and REPASSE_API_KEY by itself."""

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

CHANNEL = "whatsapp"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHATSAPP_", env_ignore_empty=True, str_strip_whitespace=True)

    workspace: str
    agent_id: str = ""

    phone_number_id: str = Field(pattern=r"^[0-9]+$")
    access_token: SecretStr
    app_secret: SecretStr
    verify_token: SecretStr
    api_url: str = Field(default="https://graph.facebook.com/v26.0", pattern=r"^https?://")

    template: str = ""
    """An approved template with no parameters, for follow-ups past the 24-hour window."""
    template_language: str = "pt_BR"

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65_535)
