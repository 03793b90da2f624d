"""Every command, in the order and groups of `--help`."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from gateway.cli import (
    access,
    agents,
    backups,
    doctor,
    encryption,
    erase,
    files,
    mcp,
    memories,
    panel,
    serve,
    sessions,
    transfer,
    workspace,
)

_GROUPS: dict[str, dict[str, Callable[..., object]]] = {
    "Run": {
        "serve": serve.serve,
        "panel": panel.panel,
        "mcp": mcp.mcp,
        "run": agents.run,
        "connect": agents.connect,
        "doctor": doctor.doctor,
    },
    "Sessions": {"sessions": sessions.sessions, "allow": sessions.allow, "exclude": sessions.exclude},
    "Memories": {
        "remember": memories.remember,
        "list": memories.list_,
        "search": memories.search,
        "history": memories.history,
        "forget": memories.forget,
        "restore": memories.restore,
        "why": memories.why,
        "workspace": workspace.workspace,
    },
    "Approval": {"pending": memories.pending, "approve": memories.approve, "reject": memories.reject},
    "Your data": {
        "import": transfer.import_,
        "export": transfer.export,
        "files": files.files,
        "link": files.link,
        "mirror": files.mirror,
        "backup": backups.backup,
        "erase": erase.erase,
        "encryption": encryption.encryption,
    },
    "Access": {"token": access.token, "key": access.key},
}

_EXAMPLES = """\b
Examples:
  memory-gateway run -- claude
  memory-gateway serve --upstream https://api.openai.com/v1 --allow work
  memory-gateway remember "I am allergic to peanuts" --scope user
  memory-gateway COMMAND --help
"""


class _GroupedHelp(TyperGroup):
    """Typer groups commands only through rich, and loading that doubles the time of `--help`."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:10}", self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_GroupedHelp,
    help="Long-term memory for any AI agent, as a reverse proxy in front of its model.",
    epilog=_EXAMPLES,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)

for commands in _GROUPS.values():
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings=agents.RUN_CONTEXT if name == "run" else None)(command)
