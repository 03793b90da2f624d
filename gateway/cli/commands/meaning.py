"""`embeddings`: the vectors by which memories and turns are found by meaning."""

import sys
import time

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gateway.cli.environment import Owner, Yes, open_owner
from gateway.cli.output import agrees, say
from gateway.core.errors import BadInput
from gateway.memory.meaning import spaces
from gateway.memory.meaning.backlog import ROWS_AT_ONCE, Backlog
from gateway.memory.meaning.model import MOST_BYTES
from gateway.store.rewriting import compact

embeddings = typer.Typer(help="Make or delete the vectors for finding by meaning.", no_args_is_help=True)


@embeddings.command()
def build(owner_name: Owner = None, yes: Yes = False) -> None:
    """Fetch the model that [embeddings] names, and embed what lacks a vector. Stopped, it goes on where it was.

    Example: memory-gateway embeddings build
    """
    services, owner = open_owner(owner_name)
    settings = services.settings.current()
    if not settings.embeddings.model:
        example = '[embeddings]\nmodel = "Xenova/all-MiniLM-L6-v2"'
        raise BadInput(f"No model is set. Name one in {services.settings.path}, such as:\n{example}")
    model = services.finder.model(settings, download=True)
    space = spaces.open_space(owner, model, time.time())
    backlog = Backlog(services, owner, model, space)
    ids = backlog.everything()
    if ids and model.locality == "hosted" and not yes:
        url = settings.upstreams[settings.embeddings.upstream or ""].url
        what = f"Memories and turns to embed: {len(ids):,}. What was said in them goes to {url}."
        what += f" That is up to {MOST_BYTES} bytes of each text."
        if not (sys.stdin.isatty() and agrees(f"{what} Go on?")):
            raise BadInput("Nothing was sent." if sys.stdin.isatty() else f"{what} Add --yes to go on.")
    columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
    with Progress(*columns, console=console, disable=not (ids and console.is_terminal)) as progress:
        task = progress.add_task("Embedding", total=len(ids))
        for start in range(0, len(ids), ROWS_AT_ONCE):
            backlog.embed(some := ids[start : start + ROWS_AT_ONCE])
            progress.advance(task, len(some))
    say(f"Memories and turns embedded with {model.name}: {len(ids):,}." if ids else "Nothing lacks a vector.")
    if dropped := spaces.keep_only(owner, space):
        say(f"Vectors of other models deleted: {dropped:,}.")


@embeddings.command()
def clear(owner_name: Owner = None) -> None:
    """Delete every vector. Memories and turns stay.

    Example: memory-gateway embeddings clear
    """
    _, owner = open_owner(owner_name)
    say(f"Vectors deleted: {spaces.keep_only(owner, None):,}.")
    compact(owner.store)
