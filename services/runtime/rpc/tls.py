"""TLS credentials, from the files that the settings name."""

import ssl
from pathlib import Path

import grpc

from ..errors import StartupError
from ..settings import Settings


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    """None: serve plaintext."""
    identity, client_roots = _identity(settings), _roots(settings.tls_client_ca_file, "REPASSE_TLS_CLIENT_CA_FILE")
    if identity:
        return grpc.ssl_server_credentials([identity], client_roots, require_client_auth=client_roots is not None)
    if settings.tls or settings.tls_ca_file or client_roots:
        raise StartupError("TLS is on, so a service needs REPASSE_TLS_CERT_FILE and REPASSE_TLS_KEY_FILE too")
    return None


def channel_credentials(settings: Settings) -> grpc.ChannelCredentials | None:
    """None: call in plaintext."""
    identity, roots = _identity(settings), _roots(settings.tls_ca_file, "REPASSE_TLS_CA_FILE")
    if not (settings.tls or identity or roots):
        return None
    return grpc.ssl_channel_credentials(roots, *identity or ())


# gRPC takes any bytes and fails later without saying why, so the standard library reads each file first.
def _identity(settings: Settings) -> tuple[bytes, bytes] | None:
    key, certificate = settings.tls_key_file, settings.tls_cert_file
    if not (key or certificate):
        return None
    if not (key and certificate):
        raise StartupError("set both REPASSE_TLS_CERT_FILE and REPASSE_TLS_KEY_FILE, or neither")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise StartupError(
            f"cannot use {certificate} with {key}: {error.strerror}; REPASSE_TLS_CERT_FILE and REPASSE_TLS_KEY_FILE "
            "must name a PEM certificate and its unencrypted key"
        ) from None
    return key.read_bytes(), certificate.read_bytes()


def _roots(path: Path | None, setting: str) -> bytes | None:
    if path is None:
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        raise StartupError(f"cannot use {path}: {error.strerror}; {setting} must name PEM certificates") from None
    return path.read_bytes()
