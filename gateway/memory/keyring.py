"""Owners, and the client keys and audit tokens that stand for them."""

import re
import time
from dataclasses import replace

from gateway.core import tokens
from gateway.core.errors import BadInput, NotFound
from gateway.core.records import DEFAULT_OWNER, new_id
from gateway.store.credentials import Credential, Purpose, all_credentials, put_credential
from gateway.store.store import Store

KEY_PREFIX, AUDIT_PREFIX, ADMIN_PREFIX = "mgk", "mga", "mgt"
REFRESH_SECONDS = 0.25  # how far a server's copy of the keys can lag
_OWNER_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")


def check_owner_name(text: str) -> str:
    if not _OWNER_NAME.fullmatch(name := text.strip().lower()):
        raise BadInput("An owner's name has up to 64 letters, digits and . _ @ -, and starts with a letter or digit.")
    return name


def is_own_secret(token: str) -> bool:
    """Whether the gateway made it, so that it must never reach a provider."""
    return token.startswith((f"{KEY_PREFIX}_", f"{AUDIT_PREFIX}_", f"{ADMIN_PREFIX}_"))


class Keyring:
    """A copy of the store's credentials, so that known keys keep working while the store is down."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_digest: dict[str, Credential] = {}
        self.is_loaded = False
        self.has_other_owners = False

    def refresh(self) -> list[Credential]:
        credentials = all_credentials(self._store)
        self._by_digest = {each.digest: each for each in credentials}
        # Revoking a team's last key must not open the gateway.
        self.has_other_owners = any(each.owner != DEFAULT_OWNER for each in credentials)
        self.is_loaded = True
        return credentials

    def owner_of(self, token: str, purpose: Purpose) -> str | None:
        found = self._by_digest.get(tokens.hashed(token))
        return found.owner if found and found.purpose == purpose and not found.revoked else None

    def active(self, purpose: Purpose) -> list[Credential]:
        return [each for each in self.refresh() if each.purpose == purpose and not each.revoked]

    def owners(self) -> list[str]:
        return sorted({DEFAULT_OWNER, *self._store.owners(), *(each.owner for each in self.refresh())})

    def create(self, owner: str, purpose: Purpose) -> tuple[Credential, str]:
        """Make a credential, and return it with its secret, which is stored nowhere."""
        secret = tokens.new_token(KEY_PREFIX if purpose == "key" else AUDIT_PREFIX)
        credential = Credential(tokens.hashed(secret), new_id("k"), check_owner_name(owner), purpose, time.time())
        put_credential(self._store, credential)
        self.refresh()
        return credential, secret

    def revoke(self, credential: Credential) -> None:
        put_credential(self._store, replace(credential, revoked=True))
        self.refresh()

    def key_starting(self, id: str) -> Credential:
        found = [each for each in self.active("key") if id and each.id.startswith(id)]
        if len(found) != 1:
            raise NotFound(f"{len(found)} keys in use have an id that starts with {id!r}; see `key list`.")
        return found[0]
