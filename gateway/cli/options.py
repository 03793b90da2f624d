"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Owner = Annotated[
    str | None, typer.Option("--owner", help="Whose memory, on a gateway for a team.", show_default=False)
]
ConfigPath = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, in place of config.toml.")]
PolicyPath = Annotated[Path | None, typer.Option("--policy", metavar="FILE", help="Policy, in place of sessions.json.")]
