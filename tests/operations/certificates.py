"""A throwaway certificate authority."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def issue(folder, name):
    """Writes ca.crt, from a new authority, and tls.crt and tls.key for `name`. Gives them as settings."""
    authority, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer, now = x509.Name.from_rfc4514_string(f"CN=authority of {name}"), datetime.now(UTC)

    def sign(subject, holder, extension):
        validity = now - timedelta(hours=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(issuer, subject, holder.public_key(), x509.random_serial_number(), *validity)
        return builder.add_extension(extension, critical=False).sign(authority, hashes.SHA256()).public_bytes(PEM)

    folder.mkdir(parents=True, exist_ok=True)
    files = {"tls_ca_file": folder / "ca.crt", "tls_cert_file": folder / "tls.crt", "tls_key_file": folder / "tls.key"}
    names = x509.SubjectAlternativeName([x509.DNSName(name)])
    files["tls_ca_file"].write_bytes(sign(issuer, authority, x509.BasicConstraints(ca=True, path_length=0)))
    files["tls_cert_file"].write_bytes(sign(x509.Name.from_rfc4514_string(f"CN={name}"), key, names))
    files["tls_key_file"].write_bytes(
        key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files
