"""Every command, in the order and groups of `--help`. A group's module is loaded only when it is used."""

import os
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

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
    "always_on": (
        "Keep it running",
        {
            "upstream": "Add, list and remove providers.",
            "service": "Start it at login and after a crash, or no longer.",
            "stop": "End the running gateway.",
        },
    ),
    "looking": (
        "See what it knows",
        {
            "status": "Show whether it runs, what it last did, and what it holds.",
            "log": "List recent conversations, turns and changes.",
            "search": "Search memories and archived turns.",
            "list": "List saved memories.",
            "profile": "Show the rules and preferences that open each conversation.",
            "why": "Show what a request recalled or was not given, and why.",
            "history": "Show every version of a memory, or a whole turn.",
        },
    ),
    "memories": (
        "Change what it knows",
        {
            "remember": "Save a memory.",
            "correct": "Replace a wrong memory or turn.",
            "forget": "Stop recalling memories or turns.",
            "undo": "Take back your last change.",
            "restore": "Bring back what was withdrawn, or a backup.",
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
    "workspaces": ("Projects", {"workspace": "List, merge and split workspaces."}),
    "approval": (
        "Approval",
        {"pending": "List the changes that wait.", "approve": "Apply one.", "reject": "Drop one."},
    ),
    "data": (
        "Your data",
        {
            "import": "Bring in memories or chat history.",
            "distill": "Have a model find the lasting facts in the archive.",
            "export": "Write out memories, turns or everything.",
            "files": "Show the files in which memories can be edited.",
            "link": "Keep a project's memories in a file inside it.",
            "mirror": "Rebuild the Markdown copy.",
        },
    ),
    "meaning": ("Meaning", {"embeddings": "Make or delete the vectors for finding by meaning."}),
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
  memory-gateway upstream add openai https://api.openai.com/v1
  memory-gateway allow work
  memory-gateway service install
  memory-gateway status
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


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # here, so that `--help` stays quick

        print(f"memory-gateway {version('memory-gateway')}")
        raise typer.Exit


@app.callback()
def _shared_options(
    home: Annotated[Path | None, typer.Option(metavar="FOLDER", help="In place of MEMORY_GATEWAY_HOME.")] = None,
    env_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read variables from this file, if it exists.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if env_file:
        from gateway.cli.environment import variables_in

        os.environ.update(variables_in(env_file))
    if home:
        os.environ["MEMORY_GATEWAY_HOME"] = str(home.expanduser().absolute())
