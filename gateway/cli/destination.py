"""Writing a backup or an export without destroying the file that is there."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from gateway.core.errors import BadInput
from gateway.core.home import write_atomically
from gateway.core.records import new_id
from gateway.core.text import printable
from gateway.memory import lookup
from gateway.memory.services import Services


@contextmanager
def destination(file: Path, services: Services, kind: str) -> Iterator[Path]:
    """Yield the path to write. Only what this store last wrote there, as the same `kind`, is replaced.

    Any other file is kept under a new name or, if the store is empty, refused: `backup` is easily typed for `restore`.
    """
    path, store = file.expanduser().resolve(), services.store
    if path.is_relative_to(services.home.path.resolve()):
        raise BadInput(f"{file} is inside the gateway's home. Choose a place outside it.")
    if path.exists() and not path.is_file():
        raise BadInput(f"{file} is not a plain file. Give the name of a file to write.")

    def mark() -> Path:
        with path.open("rb") as written:
            content = hashlib.file_digest(written, "sha256").hexdigest()
        return services.home.path / "written" / store.digest(kind, str(path), content)

    earlier, kept = mark() if path.exists() and path.stat().st_size else None, None
    if earlier and not earlier.exists():
        if not any(owner.memories() or lookup.count_turns(owner) for owner in map(services.owners.get, store.owners())):
            raise BadInput(f"{file} exists, and this store is empty. To read that file, use `restore` or `import`.")
        kept = path.rename(path.with_stem(f"{path.stem}.{new_id(time.strftime('before-%Y-%m-%d'))}"))
    try:
        yield path
    except BaseException:
        if kept:
            kept.replace(path)
        raise
    if kept:
        typer.echo(printable(f"The file that was there is not this store's own, so it is kept as {kept}."), err=True)
    with suppress(OSError):  # the home may be read-only
        if earlier:
            earlier.unlink(missing_ok=True)
        write_atomically(mark(), b"", durable=False)
