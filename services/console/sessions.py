"""Who is signed in. All of it lives in one encrypted cookie, so any replica can serve any request."""

import base64
import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, field

from cryptography.fernet import Fernet, InvalidToken
from pydantic import SecretStr
from starlette.requests import Request
from starlette.responses import Response

COOKIE = "repasse_session"
LIFETIME_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Session:
    """One with no key belongs to the sign-in page, whose form needs a CSRF token too."""

    key: str = field(default="", repr=False)
    workspace: str = ""
    person: str = ""
    csrf: str = field(default_factory=secrets.token_urlsafe)

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.csrf.encode())


class Sessions:
    def __init__(self, secret: SecretStr | None) -> None:
        material = secret.get_secret_value() if secret else secrets.token_hex()
        self._cipher = Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"console:{material}".encode()).digest()))

    def read(self, request: Request) -> Session:
        try:
            sealed = request.cookies.get(COOKIE, "").encode()
            return Session(**json.loads(self._cipher.decrypt(sealed, ttl=LIFETIME_SECONDS)))
        except InvalidToken:
            return Session()

    def write(self, session: Session, request: Request, response: Response) -> None:
        sealed = self._cipher.encrypt(json.dumps(asdict(session), ensure_ascii=False).encode())
        set_cookie(request, response, COOKIE, sealed.decode(), LIFETIME_SECONDS)


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    # Anyone can send this header, but all that it can do here is make their own cookie stricter.
    https = request.url.scheme == "https" or request.headers.get("x-forwarded-proto", "").startswith("https")
    response.set_cookie(name, value, max_age=seconds, secure=https, httponly=True, samesite="lax")
