"""The bridge's `WHATSAPP_*` variables. The client reads REPASSE_ADDRESS and REPASSE_API_KEY by itself."""

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from repasse.channels.adapters.web import Web
from repasse.channels.adapters.whatsapp import DEFAULT_URL, WhatsApp
from repasse.v1.workspace_pb2 import Connection


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHATSAPP_", env_ignore_empty=True, str_strip_whitespace=True)

    workspace: str
    agent_id: str = ""

    phone_number_id: str = Field(pattern=r"^[0-9]+$")
    access_token: SecretStr
    app_secret: SecretStr
    verify_token: SecretStr
    api_url: str = Field(default=DEFAULT_URL, pattern=r"^https?://")

    template: str = ""
    """An approved template with no parameters, for follow-ups past the 24-hour window."""
    template_language: str = "pt_BR"

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65_535)

    def adapter(self, web: Web) -> WhatsApp:
        """The channels service's own knowledge of the Cloud API: its webhooks, its messages and its errors."""
        connection = Connection()
        number = connection.whatsapp
        number.phone_number_id, number.api_url = self.phone_number_id, self.api_url
        number.access_token = self.access_token.get_secret_value()
        number.app_secret = self.app_secret.get_secret_value()
        number.verify_token = self.verify_token.get_secret_value()
        return WhatsApp(connection, "", web)
