"""Owners' client keys and audit tokens. Only their hashes are stored."""

from dataclasses import astuple, dataclass
from typing import Literal

from gateway.store.store import Store

Purpose = Literal["key", "audit"]


@dataclass(frozen=True, slots=True)
class Credential:
    digest: str
    id: str
    owner: str
    purpose: Purpose
    time: float
    revoked: bool = False


def all_credentials(store: Store) -> list[Credential]:
    with store.connection() as db:
        rows = db.execute("SELECT digest, id, owner, purpose, time, revoked FROM credentials ORDER BY time, id")
        return [Credential(*row[:5], revoked=bool(row[5])) for row in rows.fetchall()]  # type: ignore[misc]


def put_credential(store: Store, credential: Credential) -> None:
    with store.connection() as db, store.engine.transaction(db):
        db.execute(
            "INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (digest) DO UPDATE SET revoked = excluded.revoked",
            (*astuple(credential)[:5], int(credential.revoked)),
        )
