"""The agents under test: where each is installed, how it is set up for a provider, and how it is given a prompt."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from model import SUBAGENT_TASK
from wire import Call

KEY = "sk-dummy"
_TASK = {"description": "Count pebbles", "prompt": SUBAGENT_TASK}
_GLOB = Call("glob", {"pattern": "*.txt"})


@dataclass(frozen=True, kw_only=True)
class Program:
    package: str  # with `@` from npm, with `==` from PyPI
    executable: str  # inside its folder
    arguments: tuple[str, ...]  # before the prompt
    resuming: tuple[str, ...]  # the same, to go on with the last conversation
    environ: dict[str, str] = field(default_factory=dict)
    files: Callable[[str], dict[str, str]] = lambda provider: {}  # in its home
    provider_variable: tuple[str, str] | None = None  # and what follows the provider's origin in it
    recipe: str  # its name for `connect`
    recipe_file: str = ""  # where that recipe goes; else it is a variable
    recipe_text: Callable[[str], str] = str  # that file, from what `connect` prints
    only_connects: bool = False  # `run` cannot start it, since its own settings choose the provider
    own_tool: Call | None = None
    delegate: Call | None = None
    marks_subagents: bool = True
    drops_replies: bool = False  # it abandons a reply that is under way when a subagent reports
    full_context: int = 0  # reported input tokens at which it compacts
    summary_tokens: int = 100
    compact_command: str = ""  # or the prompt that makes it
    compact_options: tuple[str, ...] = ()  # or the options
    names_folder: bool = True
    keeps_history: bool = True  # what it has sent, it sends again unchanged


def _dsh_files(provider: str) -> dict[str, str]:
    return {"patch.yml": "- id: compaction-basic\n  config:\n    retainTokens: 20\n"}


def _codex_files(provider: str) -> dict[str, str]:
    table = f'[model_providers.mock]\nname = "mock"\nbase_url = "{provider}/v1"\nenv_key = "OPENAI_API_KEY"\n'
    return {".codex/config.toml": f'model_provider = "mock"\n{table}'}


def _opencode_files(provider: str) -> dict[str, str]:
    models = {"mock": {"limit": {"context": 128_000, "output": 4096}}}
    options = {"baseURL": f"{provider}/v1", "apiKey": KEY}
    providers = {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}}
    return {".config/opencode/opencode.json": json.dumps({"model": "mock/mock", "provider": providers})}


def _pi_files(provider: str) -> dict[str, str]:
    mock = {"baseUrl": f"{provider}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "mock"}]}
    return {
        ".pi/agent/models.json": json.dumps({"providers": {"mock": mock}}),
        ".pi/agent/settings.json": json.dumps({"compaction": {"keepRecentTokens": 10}}),
    }


def _qwen_files(provider: str) -> dict[str, str]:
    settings = {"general": {"enableAutoUpdate": False}, "model": {"generationConfig": {"contextWindowSize": 128_000}}}
    return {".qwen/settings.json": json.dumps(settings)}


def _gemini_files(provider: str) -> dict[str, str]:
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    return {".gemini/settings.json": json.dumps(settings)}


def _cline_providers(printed: str) -> str:
    url = next(word for word in printed.split() if word.startswith("http"))
    settings = {"provider": "openai-compatible", "apiKey": KEY, "model": "mock", "baseUrl": url}
    saved = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
    return json.dumps(
        {"version": 1, "lastUsedProvider": "openai-compatible", "providers": {"openai-compatible": saved}}
    )


_DSH = ("--profile", "headless", "--patch", "{home}/patch.yml", "--json")
_CODEX = ("-c", "features.plugins=false", "-c", "features.apps=false", "-c", "analytics.enabled=false")
_AIDER = (
    *("--model", "openai/mock", "--read", "../AGENTS.md", "--file", "notes.txt", "--no-pretty", "--no-gitignore"),
    *("--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"),
    *("--chat-history-file", "{home}/history.md"),
)
_SDK_AGENT = (str(Path(__file__).with_name("sdk_agent.py").absolute()),)

PROGRAMS = {
    "dsh": Program(
        package="deepseek-harness-sdk==0.2.1rc2",
        executable="venv/bin/dsh",
        arguments=_DSH,
        resuming=(*_DSH, "--session-id", "{session}"),
        environ={"DEEPSEEK_API_KEY": KEY, "DSH_TELEMETRY_DISABLED": "1", "DSH_HOME": "{home}/.dsh"},
        files=_dsh_files,
        provider_variable=("DEEPSEEK_BASE_URL", ""),
        recipe="dsh",
        own_tool=_GLOB,
        delegate=Call("subagent", _TASK),
        full_context=990_000,
    ),
    "codex": Program(
        package="@openai/codex@0.177.3",
        executable="node_modules/.bin/codex",
        arguments=(*_CODEX, "exec"),
        resuming=(*_CODEX, "exec", "resume", "--last"),
        environ={"OPENAI_API_KEY": KEY},
        files=_codex_files,
        recipe="codex",
        recipe_file=".codex/config.toml",
        own_tool=Call("list_agents", {}, "collaboration"),
        delegate=Call("spawn_agent", {"task_name": "pebbles", "message": SUBAGENT_TASK}, "collaboration"),
        drops_replies=True,
        full_context=990_000,
    ),
    "claude": Program(
        package="@anthropic-ai/claude-code@2.1.358",
        executable="node_modules/@anthropic-ai/claude-code-linux-x64/claude",
        arguments=("-p",),
        resuming=("-p", "--continue"),
        environ={"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        files=lambda provider: {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": provider}})},
        recipe="claude",
        own_tool=Call("Bash", {"command": "echo hello", "description": "Greet"}),
        delegate=Call("Agent", {**_TASK, "subagent_type": "general-purpose", "run_in_background": False}),
        compact_command="/compact",
    ),
    "opencode": Program(
        package="opencode-ai@1.19.5",
        executable="node_modules/opencode-linux-x64/bin/opencode",
        arguments=("run",),
        resuming=("run", "--continue"),
        environ={"OPENAI_API_KEY": KEY, "npm_config_offline": "true"}
        | {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")},
        files=_opencode_files,
        recipe="opencode",
        recipe_file=".config/opencode/opencode.json",
        own_tool=Call("bash", {"command": "echo hello", "description": "Greet"}),
        delegate=Call("task", {**_TASK, "subagent_type": "general"}),
        full_context=990_000,
    ),
    "qwen": Program(
        package="@qwen-code/qwen-code@0.24.4",
        executable="node_modules/.bin/qwen",
        arguments=("-p",),
        resuming=("--continue", "-p"),
        environ={"OPENAI_API_KEY": KEY, "OPENAI_MODEL": "mock", "QWEN_USAGE_STATISTICS_ENABLED": "0"},
        files=_qwen_files,
        provider_variable=("OPENAI_BASE_URL", "/v1"),
        recipe="qwen",
        own_tool=_GLOB,
        delegate=Call("agent", {**_TASK, "subagent_type": "general-purpose", "run_in_background": False}),
        full_context=120_000,
        summary_tokens=115_000,  # it takes the saving from this figure
        keeps_history=False,
    ),
    "pi": Program(
        package="@mariozechner/pi-coding-agent@0.73.1",
        executable="node_modules/.bin/pi",
        arguments=("--model", "mock", "-p"),
        resuming=("--model", "mock", "--continue", "-p"),
        environ={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        files=_pi_files,
        recipe="pi",
        recipe_file=".pi/agent/models.json",
        own_tool=Call("bash", {"command": "echo hello"}),
        full_context=120_000,
    ),
    "aider": Program(
        package="aider-chat==0.86.2",
        executable="venv/bin/aider",
        arguments=(*_AIDER, "--message"),
        resuming=(*_AIDER, "--restore-chat-history", "--message"),
        environ={"OPENAI_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        provider_variable=("OPENAI_API_BASE", "/v1"),
        recipe="aider",
        compact_options=("--max-chat-history-tokens", "10"),
        names_folder=False,
        keeps_history=False,
    ),
    "agents": Program(
        package="openai-agents==0.28.0",
        executable="venv/bin/python",
        arguments=_SDK_AGENT,
        resuming=_SDK_AGENT,
        environ={"OPENAI_API_KEY": KEY, "OPENAI_AGENTS_DISABLE_TRACING": "1"},
        provider_variable=("OPENAI_BASE_URL", "/v1"),
        recipe="openai",
        own_tool=Call("tide", {}),
        delegate=Call("helper", {"input": SUBAGENT_TASK}),
        marks_subagents=False,
        names_folder=False,
    ),
    "gemini": Program(
        package="@google/gemini-cli@0.72.0",
        executable="node_modules/.bin/gemini",
        arguments=("-p",),
        resuming=("--resume", "latest", "-p"),
        environ={"GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        files=_gemini_files,
        provider_variable=("GOOGLE_GEMINI_BASE_URL", ""),
        recipe="gemini",
        own_tool=_GLOB,
        delegate=Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBAGENT_TASK}),
        compact_command="/compress",
        keeps_history=False,  # on resuming, it loses its calls' signatures
    ),
    "cline": Program(
        package="@cline/cli-linux-x64@3.0.76",
        executable="node_modules/@cline/cli-linux-x64/bin/cline",
        arguments=("--auto-approve", "false"),
        resuming=(),
        recipe="cline",
        recipe_file=".cline/data/settings/providers.json",
        recipe_text=_cline_providers,
        only_connects=True,
        own_tool=Call("search_codebase", {"queries": ["Nothing"]}),
    ),
    "continue": Program(
        package="@continuedev/cli@1.5.47",
        executable="node_modules/.bin/cn",
        arguments=("-p",),
        resuming=(),
        recipe="continue",
        recipe_file=".continue/config.yaml",
        recipe_text=lambda printed: f"name: Check\nversion: 1.0.0\nschema: v1\n{printed}",
        only_connects=True,
        own_tool=Call("List", {"dirpath": "."}),
    ),
}
