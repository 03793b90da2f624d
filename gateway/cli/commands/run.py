"""The commands that start the gateway and connect agents to it."""

import asyncio
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli import server_api
from gateway.cli.agents.connecting import instructions
from gateway.cli.agents.recipes import RECIPES
from gateway.cli.agents.running import run_agent
from gateway.cli.doctor.checks import examine
from gateway.cli.environment import (
    AsJson,
    ConfigPath,
    Owner,
    PolicyPath,
    find_home,
    open_services,
    owner_named,
    require_good_settings,
)
from gateway.cli.folders import current_workspace, root_named
from gateway.cli.output import print_json, say
from gateway.cli.server import run_server
from gateway.core.addresses import running_server
from gateway.core.errors import BadInput


def serve(
    upstream: Annotated[str | None, typer.Option(metavar="URL", help="The provider's base URL. Default: echo.")] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8765. 0 picks a free one.")] = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Add a session to the policy file.")] = None,
    config: ConfigPath = None,
    policy: PolicyPath = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")] = None,
) -> None:
    """Run the gateway.

    Example: memory-gateway serve --upstream https://api.openai.com/v1 --allow work
    """
    flags = {"host": host, "port": port, "tls_cert": tls_cert, "tls_key": tls_key}
    run_server(open_services(config, policy, follow_server=False), upstream, allow or [], flags)


def panel(
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the link, or only print it.")] = True,
) -> None:
    """Open the running gateway's panel in your browser, signed in.

    Example: memory-gateway panel
    """
    home = find_home()
    answer = server_api.call(home, "POST", "/api/memory/sign-in-code")
    # A browser sends a fragment to no server, so the code stays out of every log.
    link = f"{running_server(home)['url']}/panel#code={answer['code']}"
    say(link)
    typer.echo(f"This link signs in once, within {answer['seconds'] // 60} minutes.", err=True)
    if browser and not webbrowser.open(link):
        typer.echo("No browser was found here. Open the link yourself.", err=True)


def mcp(
    session: Annotated[str, typer.Option(metavar="NAME", help="The session name that the policy judges.")],
    workspace: Annotated[str | None, typer.Option(help="Default: the git repository it starts in.")] = None,
    local: Annotated[bool, typer.Option("--local", help="The client's model runs on this machine.")] = False,
    owner_name: Owner = None,
    config: ConfigPath = None,
    policy: PolicyPath = None,
) -> None:
    """Serve the memory tools over stdio, for a client whose base URL cannot be changed.

    Example: memory-gateway mcp --session desktop
    """
    if not session.strip():
        raise BadInput("--session needs a name.")
    if find_spec("mcp") is None or find_spec("mcp_types") is None:  # the second came with version 2
        raise BadInput("This needs version 2 of the MCP SDK: in a clone, pip install '.[mcp]'")

    from gateway.mcp_server import ToolServer  # here, since the SDK is optional

    services = open_services(config, policy)
    require_good_settings(services)
    owner = owner_named(services, owner_name)
    server = ToolServer(
        services, owner, session.strip(), current_workspace(owner, workspace), str(Path.cwd()), local=local
    )
    with suppress(KeyboardInterrupt):
        asyncio.run(server.run())
    services.store.close()


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- AGENT ...", help="The agent and its own arguments.")],
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name by which to find or exclude this run later.")
    ] = None,
) -> None:
    """Start an agent with memory, for this run alone. It keeps its own provider and key.

    Example: memory-gateway run -- claude
    """
    raise typer.Exit(run_agent(command, session))


def connect(
    agent: Annotated[
        str,
        typer.Argument(help=f"One of: {', '.join(RECIPES)}."),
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
    found = instructions(agent, session, root_named(workspace), upstream, model, docker)
    if as_json:
        return print_json(found)
    return say(f"{found.place}:", "", found.settings.rstrip(), "", *(f"- {note}" for note in found.notes))


def doctor(
    session: Annotated[str | None, typer.Option(metavar="NAME", help="Also say whether it would get memory.")] = None,
    owner_name: Owner = None,
    config: ConfigPath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Check the home, the settings, the policy, the store and each upstream, and say what to change.

    The exit status is 1 if there is a problem; warnings leave it 0.
    """
    findings = examine(session, owner_name, config, policy)
    healthy = all(each.level != "problem" for each in findings)
    if as_json:
        print_json({"ok": healthy, "findings": findings})
    else:
        for each in findings:
            say(f"{each.level:<8} {each.subject:<9} {each.found}", *[f"{'':<19}{each.fix}"] * bool(each.fix))
    raise typer.Exit(0 if healthy else 1)
