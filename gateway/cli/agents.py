"""`run` and `connect`."""

from typing import Annotated

import typer

from gateway.cli.options import AsJson
from gateway.cli.output import print_json, say

# Everything after the agent's name is the agent's, with or without `--`.
RUN_CONTEXT = {"allow_interspersed_args": False}


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- AGENT ...", help="The agent and its own arguments.")],
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name by which to find or exclude this run later.")
    ] = None,
) -> None:
    """Start an agent with memory, for this run alone. It keeps its own provider and key.

    Example: memory-gateway run -- claude
    """
    from gateway.cli.running import run_agent

    raise typer.Exit(run_agent(command, session))


def connect(
    agent: Annotated[
        str,
        typer.Argument(
            help="codex, opencode, pi, open-webui, librechat, cline, continue, claude, dsh, qwen, aider or openai."
        ),
    ],
    session: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the agent's name.")] = None,
    workspace: Annotated[str, typer.Option(metavar="NAME", help="Default: the folder that the agent names.")] = "",
    upstream: Annotated[str, typer.Option(metavar="NAME", help="One of the upstreams in config.toml.")] = "",
    model: Annotated[str, typer.Option(metavar="NAME", help="The provider's name for the model.")] = "MODEL",
    docker: Annotated[bool, typer.Option("--docker", help="The agent runs in a container.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the settings that point an agent at the gateway for good. No file is changed.

    Example: memory-gateway connect codex --session work
    """
    from gateway.cli.connecting import instructions

    found = instructions(agent, session, workspace, upstream, model, docker)
    if as_json:
        return print_json(found)
    return say(f"{found.place}:", "", found.settings.rstrip(), "", *(f"- {note}" for note in found.notes))
