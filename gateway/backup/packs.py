"""The file that backups, snapshots and lossless exports share: a header, a line for each row, and an end.

A backup or snapshot is those lines under gzip or, where it is sealed, in compressed AES-GCM frames.
"""

import base64
import gzip
import os
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, Self

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import BaseModel

from gateway.core import jsonio
from gateway.core.errors import BadInput, WrongKey
from gateway.core.home import replacing
from gateway.core.policy import Policy, with_entry
from gateway.core.reading import json_of, validated
from gateway.store.credentials import Credential
from gateway.store.rewriting import Row
from gateway.store.sealing import KEY_BYTES, Seal
from gateway.store.tables import TABLES

VERSION = 2
END = b'{"end":true}\n'
_SEALED = b"memory-gateway sealed by "
_GZIP = b"\x1f\x8b"
_FRAME_BYTES = 2**20
_MAX_LINE_BYTES = 2**28  # a turn comes from a request of up to 64 MiB, and may double with its escapes
_TABLES = {table.name: table for table in TABLES}


class Exclusions(BaseModel):
    """What the policy excluded when a pack was written. Without it, a move would bring those rows back into recall."""

    sessions: tuple[str, ...] = ()
    workspaces: tuple[str, ...] = ()

    @classmethod
    def of(cls, policy: Policy) -> Self | None:
        found = cls(sessions=policy.exclude, workspaces=policy.exclude_workspaces)
        return found if found.entries else None

    @property
    def entries(self) -> tuple[str, ...]:
        return (*self.sessions, *self.workspaces)

    def added_to(self, policy: Policy) -> Policy:
        for entry in filter(str.strip, self.sessions):
            policy = with_entry(policy, "exclude", entry, present=True)
        for entry in filter(str.strip, self.workspaces):
            policy = with_entry(policy, "exclude_workspaces", entry, present=True)
        return policy


class Header(BaseModel):
    memory_gateway: Literal["backup", "snapshot", "export"]
    version: int = VERSION
    time: float
    owner: str | None = None  # of a snapshot
    hash_key: str | None = None  # of a backup, in hex
    credentials: list[Credential] | None = None
    exclusions: Exclusions | None = None


@dataclass(frozen=True, slots=True)
class Secrets:
    """What a pack is sealed with: the passphrase if there is one, else the store's own key, if it has one."""

    seal: Seal
    passphrase: str | None = None


def as_lines(header: Header, rows: Iterable[Row]) -> Iterator[bytes]:
    yield jsonio.dumps(header.model_dump(exclude_none=True)) + b"\n"
    for row in rows:
        optional = {"owner": row.owner, "lookup": row.lookup, "card": base64.b64encode(row.card).decode()}
        line = {"table": row.table.name, "record": row.record} | {key: each for key, each in optional.items() if each}
        yield jsonio.dumps(line) + b"\n"
    yield END


def header_of(value: object) -> Header:
    header = validated(Header, value)
    if header.version > VERSION:
        raise ValueError("it was written by a newer release; upgrade memory-gateway")
    return header


def parse_row(line: jsonio.Json) -> Row:
    table = _TABLES[line["table"]]
    record = table.adapter.validate_python(line["record"])
    return Row(line.get("owner", ""), table, record, line.get("lookup", ""), base64.b64decode(line.get("card", "")))


def write(path: Path, header: Header, rows: Iterable[Row], secrets: Secrets) -> None:
    with replacing(path) as file:
        if secrets.passphrase is None and not secrets.seal.encrypts:
            with gzip.GzipFile("", "wb", 3, file) as packed:
                packed.writelines(_chunks(as_lines(header, rows)))
            return
        salt = os.urandom(16).hex()
        seal = secrets.seal if secrets.passphrase is None else _seal_from(_spellings(secrets.passphrase)[0], salt)
        file.write(_SEALED + f"{'key' if secrets.passphrase is None else 'passphrase'} {salt}\n".encode())
        for number, chunk in enumerate(_chunks(as_lines(header, rows))):
            frame = seal.close(zlib.compress(chunk, 3), f"{salt}/{number}")
            file.write(len(frame).to_bytes(4) + frame)


def is_pack(start: bytes) -> bool:
    return start.startswith((_GZIP, _SEALED))


def sealed_by(path: Path) -> str:
    """Return what seals the pack: "key", "passphrase", or "" if nothing does."""
    with path.open("rb") as file:
        start = file.read(100)
    return start.removeprefix(_SEALED).partition(b" ")[0].decode(errors="replace") if start.startswith(_SEALED) else ""


def read(path: Path, secrets: Secrets) -> tuple[Header, Iterator[Row]]:
    """Open a pack. Iterating its rows raises BadInput where the file is damaged or cut short."""
    lines = _lines(path, secrets)
    try:
        header = header_of(json_of(next(lines, b"")))
    except ValueError as error:
        raise BadInput(f"{path} is not a backup or snapshot that can be read: {error}") from None
    return header, _rows(path, lines)


def _rows(path: Path, lines: Iterator[bytes]) -> Iterator[Row]:
    for number, line in enumerate(lines, start=2):
        try:
            yield parse_row(jsonio.loads(line))
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{path} is damaged at its line {number}.") from None


def _lines(path: Path, secrets: Secrets) -> Iterator[bytes]:
    with path.open("rb") as file:
        if not is_pack(start := file.read(100)):
            raise BadInput(f"{path} is not a backup or a snapshot. For other files there is `import`.")
        file.seek(0)
        last = None
        try:
            for line in _unzipped(file) if start.startswith(_GZIP) else _unsealed(path, file, secrets):
                if (last := line) != END:
                    yield line
        except (EOFError, gzip.BadGzipFile, zlib.error):
            last = None
        if last != END:
            raise BadInput(f"{path} is damaged or cut short.")


def _unzipped(file: BinaryIO) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=file) as packed:
        while line := packed.readline(_MAX_LINE_BYTES):
            if not line.endswith(b"\n"):
                raise EOFError
            yield line


def _unsealed(path: Path, file: BinaryIO, secrets: Secrets) -> Iterator[bytes]:
    lock, _, salt = file.readline(200).removeprefix(_SEALED).decode(errors="replace").strip().partition(" ")
    seals = [secrets.seal]
    if lock == "passphrase":
        if secrets.passphrase is None:
            raise WrongKey(f"{path} is under a passphrase.")
        seals = [_seal_from(each, salt) for each in _spellings(secrets.passphrase)]
    elif not secrets.seal.encrypts:
        raise WrongKey(f"{path} comes from an encrypted store; set MEMORY_GATEWAY_KEY to that store's key.")
    number, size = 0, path.stat().st_size
    while length := int.from_bytes(file.read(4)):
        if len(frame := file.read(min(length, size))) < length:
            raise EOFError
        for seal in seals:
            with suppress(WrongKey):
                chunk = seal.open(frame, f"{salt}/{number}")
                break
        else:
            raise WrongKey(f"{path} does not open: the {lock} is wrong, or the file is damaged.")
        yield from zlib.decompress(chunk).splitlines(keepends=True)
        number += 1


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        if len(chunk) >= _FRAME_BYTES:
            yield bytes(chunk)
            chunk.clear()
        chunk += line
    yield bytes(chunk)


def _spellings(passphrase: str) -> list[str]:
    """Return it with its accents composed, and then as it was typed, which is how the first release took it."""
    return list(dict.fromkeys((unicodedata.normalize("NFC", passphrase), passphrase)))


def _seal_from(passphrase: str, salt: str) -> Seal:
    return Seal(Scrypt(salt.encode(), KEY_BYTES, n=2**15, r=8, p=3).derive(jsonio.encode(passphrase)))
