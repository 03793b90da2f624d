"""Every command, in the order and groups of `--help`. A group's module is loaded only when it is used."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

# By module: the group's title, and a phrase for each command.
GROUPS = {
    "run": (
        "Run",
        {
            "serve": "Run the gateway.",
            "panel": "Open the panel in your browser.",
            "mcp": "Serve the memory tools over MCP.",
            "run": "Start an agent with memory, for one run.",
            "connect": "Print the settings that connect an agent for good.",
            "doctor": "Check the setup, and say what to change.",
        },
    ),
    "sessions": (
        "Sessions",
        {
            "sessions": "Show the sessions seen, and why each is on or off.",
            "allow": "Give a session memory.",
            "exclude": "Keep memory from a session or a workspace.",
        },
    ),
    "memories": (
        "Memories",
        {
            "remember": "Save a memory.",
            "list": "List memories.",
            "search": "Search memories and archived turns.",
            "history": "Show every version of a memory.",
            "forget": "Stop recalling a memory or a turn.",
            "restore": "Undo a forget or a correction, or bring back a backup.",
            "why": "Show what a request recalled, and why.",
        },
    ),
    "workspaces": ("Projects", {"workspace": "List, merge and split workspaces."}),
    "approval": (
        "Approval",
        {"pending": "List the changes that wait.", "approve": "Apply one.", "reject": "Drop one."},
    ),
    "data": (
        "Your data",
        {
            "import": "Bring in memories or chat history.",
            "export": "Write out memories, turns or everything.",
            "files": "Show the files in which memories can be edited.",
            "link": "Keep a project's memories in a file inside it.",
            "mirror": "Rebuild the Markdown copy.",
        },
    ),
    "safety": (
        "Safety",
        {
            "backup": "Write the whole store to one file.",
            "erase": "Remove something for good.",
            "encryption": "Encrypt the store, change its key, or decrypt it.",
        },
    ),
    "access": ("Access", {"token": "Make or revoke the audit token.", "key": "Manage a team's client keys."}),
}

_EXAMPLES = """\b
Examples:
  memory-gateway run -- claude
  memory-gateway serve --upstream https://api.openai.com/v1 --allow work
  memory-gateway remember "I am allergic to peanuts" --scope user
  memory-gateway COMMAND --help
"""


class _LazyGroup(TyperGroup):
    """Lists the commands from GROUPS, and loads only the one that is chosen, so that `--help` stays quick."""

    def __init__(self, **options: Any) -> None:
        listed = [TyperCommand(name, help=text) for _, phrases in GROUPS.values() for name, text in phrases.items()]
        options["commands"] = listed
        super().__init__(**options)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, phrases in GROUPS.values():
            with formatter.section(title):
                formatter.write_dl([(f"{name:10}", phrase) for name, phrase in phrases.items()])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, _load(name) if name else None, rest


def _load(name: str) -> Any:
    module = import_module(next(f"{__name__}.{each}" for each, (_, phrases) in GROUPS.items() if name in phrases))
    command, holder = (
        getattr(module, f"{name}_" if name in ("list", "import") else name),
        typer.Typer(rich_markup_mode=None),
    )
    if isinstance(command, typer.Typer):
        holder.add_typer(command, name=name)
    else:  # everything after an agent's name is the agent's, with or without `--`
        holder.command(name, context_settings={"allow_interspersed_args": name != "run"})(command)
    return typer.main.get_group(holder).commands[name]


app = typer.Typer(
    cls=_LazyGroup,
    help="Long-term memory for any AI agent, as a reverse proxy in front of its model.",
    epilog=_EXAMPLES,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.callback()(lambda: None)  # makes it a group, though no command is registered
