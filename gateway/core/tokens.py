"""Bearer tokens and client keys: making, hashing and comparing them."""

import hashlib
import hmac
import secrets

from gateway.core.jsonio import encode

MIN_LENGTH = 32
_HASHED = "sha256:"


def new_token(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def hashed(token: str) -> str:
    return _HASHED + hashlib.sha256(encode(token)).hexdigest()


def bearer(authorization: str) -> str:
    """The token in an `Authorization` header, or ""."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def matches(presented: str, stored: str | None) -> bool:
    """Check a token against a stored token or its hash. The hash itself is never accepted as the token."""
    if not stored or len(presented) < MIN_LENGTH:
        return False
    expected = stored.lower() if stored.lower().startswith(_HASHED) else hashed(stored)
    return hmac.compare_digest(encode(hashed(presented)), encode(expected))
