"""The `distill` command: has a model go through the archive for lasting facts."""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from gateway.cli.environment import Only, Owner, Yes, open_owner
from gateway.cli.folders import workspace_named
from gateway.cli.output import agrees, say
from gateway.core.errors import BadInput, GatewayError
from gateway.core.records import Locality, View
from gateway.jobs.summaries import distill_batch
from gateway.memory import distilling, lookup
from gateway.memory.distilling import Batch
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.upstream.asking import Model
from gateway.upstream.choice import Upstream, choose, upstreams_of
from gateway.upstream.client import Client

MOST_FAILURES = 3  # in a row, after which the fault is the provider's and not one answer's


def distill(
    upstream_name: Annotated[
        str | None, typer.Option("--upstream", metavar="NAME", help="Default: that of [helper], or the default one.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: that of [helper].")] = None,
    workspace: Only = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="CALLS", help="Stop after this many calls.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the calls.")] = False,
    yes: Yes = False,
    owner_name: Owner = None,
) -> None:
    """Have a model find the lasting facts in your archived words. It says how many calls that takes, and asks.

    Example: memory-gateway distill --upstream ollama --model qwen3
    """
    services, owner = open_owner(owner_name)
    helper = (settings := services.settings.current()).helper
    upstream = choose(upstreams_of(settings, None), upstream_name or helper.upstream or "")
    if upstream.is_echo:
        raise BadInput("Distilling needs a provider. Add one with `memory-gateway upstream add NAME URL`.")
    if not (model := model or helper.model):
        raise BadInput("Name the model with --model, or as `model` under [helper].")

    locality, only = upstream.locality_of(model), workspace_named(owner, workspace)
    view = _view(services, owner, only or "", locality)
    found = distilling.batches(owner, replace(view, all_turns=only is None, all_memories=True), lookup.turns(owner))
    if view.held_back:
        say("What you said to a local model is left out, since this one is hosted.")
    if not (batches := found[:limit]):
        say("No turn is left to distill.")
        return
    turns = sum(len(each.ids) for each in batches)
    say(f"Turns: {turns:,}. Calls: {len(batches):,} of {len(found):,}, to {model} at {upstream.name} ({locality}).")
    if dry_run:
        return
    if not (yes or agrees("Send it your words, and the memories related to them?")):
        raise BadInput("Nothing was sent. To distill without being asked, add --yes.")
    asyncio.run(_run(services, owner, batches, upstream, model))


def _view(services: Services, owner: OwnerMemory, workspace: str, locality: Locality) -> View:
    share_local = services.settings.current().recall.share_local
    return replace(services.view(owner, workspace), upstream=locality, share_local=share_local)


async def _run(services: Services, owner: OwnerMemory, batches: Sequence[Batch], upstream: Upstream, name: str) -> None:
    client, tally, failures, in_a_row = Client(os.environ), Counter[str](), list[GatewayError](), 0
    model, console = Model.at(client, upstream, name), Console(stderr=True)
    try:
        for batch in track(batches, "Distilling", console=console, transient=True, disable=not console.is_terminal):
            view = partial(_view, services, owner, batch.provenance.workspace, upstream.locality_of(name))
            try:
                results = await distill_batch(services, owner, view, batch, model, "distill")
            except GatewayError as error:
                failures.append(error)
                if (in_a_row := in_a_row + 1) == MOST_FAILURES:
                    break
                continue
            in_a_row = 0
            tally.update(each.effects[0].kind if each.effects else each.outcome for each in results)
    finally:
        await client.close()
        known = tally["duplicate"] + tally["confirmed"]
        say(f"Added: {tally['added']}, replaced: {tally['replaced']}, known: {known}, refused: {tally['refused']}.")
        if tally["pending"]:
            say(f"Waiting for approval: {tally['pending']}; see `memory-gateway pending`.")
    if failures:
        raise GatewayError(f"Calls that failed: {len(failures)} ({failures[-1]}). Run it again to go on.")
