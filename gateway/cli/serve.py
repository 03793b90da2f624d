"""`serve`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import ConfigPath, PolicyPath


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
    from gateway.cli.environment import open_services
    from gateway.cli.server import run_server

    flags = {"host": host, "port": port, "tls_cert": tls_cert, "tls_key": tls_key}
    run_server(open_services(config, policy, follow_server=False), upstream, allow or [], flags)
