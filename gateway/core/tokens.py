"""Bearer tokens and client keys: making, hashing and comparing them."""

import secrets

from cryptography.hazmat.primitives import constant_time, hashes

from gateway.core.jsonio import encode

MIN_LENGTH = 32
_HASHED = "sha256:"


def new_token(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def hashed(token: str) -> str:
    digest = hashes.Hash(hashes.SHA256())
    digest.update(encode(token))
    return _HASHED + digest.finalize().hex()


def bearer(authorization: str) -> str:
    """The token in an `Authorization` header, or ""."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def matches(presented: str, stored: str | None) -> bool:
    """`stored` is the token or its hash. The hash is never itself accepted."""
    if not stored or len(presented) < MIN_LENGTH:
        return False
    expected = stored.lower() if stored.lower().startswith(_HASHED) else hashed(stored)
    return constant_time.bytes_eq(encode(hashed(presented)), encode(expected))
