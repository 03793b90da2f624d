"""`mcp`."""

from typing import Annotated

import typer

from gateway.cli.options import ConfigPath, Owner, PolicyPath
from gateway.core.errors import BadInput


def mcp(
    session: Annotated[str, typer.Option(metavar="NAME", help="The session name that the policy judges.")],
    workspace: Annotated[str | None, typer.Option(help="Default: the git repository it starts in.")] = None,
    owner_name: Owner = None,
    config: ConfigPath = None,
    policy: PolicyPath = None,
) -> None:
    """Serve the memory tools over stdio, for a client whose base URL cannot be changed.

    Example: memory-gateway mcp --session desktop
    """
    from importlib.util import find_spec

    if not session.strip():
        raise BadInput("--session needs a name.")
    if find_spec("mcp") is None or find_spec("mcp_types") is None:  # the second came with version 2
        raise BadInput("This needs version 2 of the MCP SDK: in a clone, pip install '.[mcp]'")

    import asyncio
    from contextlib import suppress
    from pathlib import Path

    from gateway.cli.environment import git_root, open_services, owner_named
    from gateway.mcp_server import ToolServer

    services = open_services(config, policy)
    if services.settings.problem:
        raise BadInput(f"{services.settings.problem} ({services.settings.path})")
    directory = Path.cwd()
    named = str(git_root(directory) or "") if workspace is None else workspace
    server = ToolServer(services, owner_named(services, owner_name), session.strip(), named, str(directory))
    with suppress(KeyboardInterrupt):
        asyncio.run(server.run())
    services.store.close()
