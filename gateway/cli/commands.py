"""Every command, in the order and groups of `--help`."""

from collections.abc import Callable

import typer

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

app = typer.Typer(
    help="Long-term memory for any AI agent, as a reverse proxy in front of its model.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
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

for group, commands in _GROUPS.items():
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=group)
        else:
            context = agents.RUN_CONTEXT if name == "run" else None
            app.command(name, rich_help_panel=group, context_settings=context)(
                command
            )
