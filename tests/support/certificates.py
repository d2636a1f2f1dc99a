"""Certificates for this machine."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa


def certificate(folder, name, key=None, signer=None, host="127.0.0.1"):
    """Write a certificate and its key, and return them as settings. Without a signer, it signs itself."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject, now, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC), timedelta(days=1)
    issuer, signing_key = subject, key
    if signer:
        issuer = x509.load_pem_x509_certificate(signer["tls_cert"].read_bytes()).subject
        signing_key = serialization.load_pem_private_key(signer["tls_key"].read_bytes(), None)
    is_hashed = isinstance(signing_key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
    known_as = x509.DNSName(host) if host == "localhost" else x509.IPAddress(ip_address(host))
    signed = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([known_as]), False)
        .add_extension(x509.BasicConstraints(ca=not signer, path_length=None), True)
        .sign(signing_key, hashes.SHA256() if is_hashed else None)
    )
    pem = serialization.Encoding.PEM
    files = {"tls_cert": folder / f"{name}.pem", "tls_key": folder / f"{name}.key"}
    files["tls_cert"].write_bytes(signed.public_bytes(pem))
    files["tls_key"].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files
