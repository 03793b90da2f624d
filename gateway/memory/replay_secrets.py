"""Keeps the secrets in a hidden round out of the store, though the round must be replayed byte for byte.

An item that holds one is stored redacted, with the original sealed inside it. The key comes from the admin token,
which replicas share and no backup holds. Without that key the redacted item is replayed.
"""

import base64
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ReplayRecord
from gateway.memory.write.redact import redact_json

_ORIGINAL = "$sealed"


class ReplaySecrets:
    def __init__(self, admin_token: str) -> None:
        # AES-SIV seals equal items alike, so a record's id can still follow from its content.
        key = hashlib.sha256(b"replay " + jsonio.encode(admin_token)).digest()
        self._cipher = AESSIV(key) if admin_token else None

    def seal(self, items: Iterable[Json]) -> tuple[Json, ...]:
        return tuple(map(self._sealed, items))

    def opened(self, record: ReplayRecord) -> ReplayRecord:
        if not any(_ORIGINAL in item for item in record.rounds):
            return record
        return replace(
            record, rounds=tuple(self._opened(item) if _ORIGINAL in item else item for item in record.rounds)
        )

    def _sealed(self, item: Json) -> Json:
        redacted: Json = redact_json(item)
        if redacted == item or self._cipher is None:
            return redacted
        return redacted | {_ORIGINAL: base64.b64encode(self._cipher.encrypt(jsonio.dumps(item), None)).decode()}

    def _opened(self, item: Json) -> Json:
        with suppress(InvalidTag):
            if self._cipher:
                return dict(jsonio.loads(self._cipher.decrypt(base64.b64decode(item[_ORIGINAL]), None)))
        return {key: value for key, value in item.items() if key != _ORIGINAL}
