"""The one seam through which text reaches the disk."""

import base64
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from gateway.core.errors import BadInput, WrongKey

KEY_BYTES = 32
_NONCE_BYTES = 12


class Seal:
    """AES-GCM under `key`, or no change without one. `place` binds a value to its row."""

    def __init__(self, key: bytes | None) -> None:
        self._cipher = AESGCM(key) if key else None

    @property
    def encrypts(self) -> bool:
        return self._cipher is not None

    def close(self, data: bytes, place: str) -> bytes:
        if self._cipher is None:
            return data
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, place.encode())

    def open(self, data: bytes, place: str) -> bytes:
        if self._cipher is None:
            return data
        try:
            return self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], place.encode())
        except (InvalidTag, ValueError):
            raise WrongKey("the key does not open this store: it is the wrong key, or the data is damaged") from None


def new_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(KEY_BYTES)).decode()


def parse_key(text: str) -> bytes:
    try:
        key = base64.urlsafe_b64decode(text.strip() + "==")
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise BadInput("The encryption key must be 32 bytes in URL-safe base64.")
    return key
