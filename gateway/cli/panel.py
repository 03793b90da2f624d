"""`panel`."""

from typing import Annotated

import typer

from gateway.cli.output import say


def panel(
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the link, or only print it.")] = True,
) -> None:
    """Open the running gateway's panel in your browser, signed in.

    Example: memory-gateway panel
    """
    import webbrowser

    from gateway.cli import server_api
    from gateway.cli.environment import find_home, running_server

    home = find_home()
    answer = server_api.call(home, "POST", "/api/memory/sign-in-code")
    # A browser sends a fragment to no server, so the code stays out of every log.
    link = f"{running_server(home)['url']}/panel#code={answer['code']}"
    say(link)
    typer.echo(f"This link signs in once, within {answer['seconds'] // 60} minutes.", err=True)
    if browser and not webbrowser.open(link):
        typer.echo("No browser was found here. Open the link yourself.", err=True)
