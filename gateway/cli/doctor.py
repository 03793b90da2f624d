"""`doctor`."""

from typing import Annotated

import typer

from gateway.cli.options import AsJson, ConfigPath, Owner, PolicyPath
from gateway.cli.output import print_json, say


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
    from gateway.cli.checks import examine

    findings = examine(session, owner_name, config, policy)
    healthy = all(each.level != "problem" for each in findings)
    if as_json:
        print_json({"ok": healthy, "findings": findings})
    else:
        for each in findings:
            say(f"{each.level:<8} {each.subject:<9} {each.found}", *[f"{'':<19}{each.fix}"] * bool(each.fix))
    raise typer.Exit(0 if healthy else 1)
