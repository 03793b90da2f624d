"""For each agent: which provider it would use, and how to put the gateway in between for one run.

No file of the agent's is changed. Where the provider is in doubt the run is refused, since the agent's key follows it.
"""

import json
import re
import subprocess
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import json5
import yaml

from gateway.cli.agents.launch import (
    ANTHROPIC,
    GEMINI,
    OPENAI,
    Launch,
    Provider,
    dotenv_files,
    folders_upward,
    text_if_any,
)
from gateway.core.errors import BadInput
from gateway.core.jsonio import Json
from gateway.dialects.base import mapping, objects, string

_CHATGPT = "https://chatgpt.com/backend-api/codex"
# Routed for any program that has them set.
_OTHER_VARIABLES = (
    *("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL", "AZURE_API_BASE"),
    *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "OLLAMA_HOST", "OLLAMA_API_BASE"),
)
_AIDER_PROVIDERS = {
    "azure": Provider(("AZURE_API_BASE",)),
    "ollama_chat": Provider(("OLLAMA_API_BASE",), "http://127.0.0.1:11434"),
}
_PI_APIS = ("openai-completions", "openai-responses", "anthropic-messages")
_PI_BUILT_IN = {
    "anthropic": ANTHROPIC.default,
    "openai": OPENAI.default,
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai/api/v1",
}


def route(launch: Launch) -> None:
    _ROUTERS.get(launch.name, _any_program)(launch)
    _bypass_proxy(launch)
    _check_batch_arguments(launch)


def _any_program(launch: Launch) -> None:
    """Route the common base URL variables. DeepSeek's has no agreed default, so it is routed only if set."""
    for provider in (OPENAI, ANTHROPIC, Provider(("DEEPSEEK_BASE_URL",))):
        launch.route_variables(provider)
    launch.route_if_set(*_OTHER_VARIABLES)


def _ollama(launch: Launch) -> None:
    if launch.command[1:2] in (["serve"], ["start"]):
        raise launch.refusal("this starts the server; start a client with `run`, such as `ollama run MODEL`")
    launch.environ["OLLAMA_HOST"] = launch.environ.get("OLLAMA_HOST", "").strip() or "127.0.0.1"
    launch.route_if_set("OLLAMA_HOST")


def _gemini(launch: Launch) -> None:
    environ, home = launch.environ, _folder(launch, "GEMINI_CLI_HOME", "") / ".gemini"
    own_file = home / "settings.json"
    system_file = Path(environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json")
    files = (system_file, Path.cwd() / ".gemini" / "settings.json", own_file)
    saved = (_field(_json_file(launch, path), "security.auth.selectedType") for path in files)
    switches = {"GOOGLE_GENAI_USE_GCA": "oauth-personal", "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai"}
    kind = next(filter(None, (*saved, *(kind for name, kind in switches.items() if environ.get(name) == "true"))), "")
    if kind == "vertex-ai":
        if not environ.get("GOOGLE_VERTEX_BASE_URL"):
            raise launch.refusal("export GOOGLE_VERTEX_BASE_URL, such as https://REGION-aiplatform.googleapis.com")
        launch.route_if_set("GOOGLE_VERTEX_BASE_URL")
    elif kind not in ("", "gemini-api-key", "gateway"):
        raise BadInput(
            "`run` will not route gemini while it signs in with Google: Google's terms forbid other software to use"
            " that service, and the account could be suspended. Choose an API key or Vertex AI with /auth in gemini."
        )
    elif not kind and not environ.get(GEMINI.variables[0]):  # it would take the variable for a way to sign in
        raise launch.refusal(
            f'choose the API key with /auth, or set security.auth.selectedType to "gemini-api-key" in {own_file}'
        )
    else:
        launch.route_variables(GEMINI, [*(folder / ".gemini" / ".env" for folder in folders_upward()), home / ".env"])


def _dsh(launch: Launch) -> None:
    home = _folder(launch, "DSH_HOME", ".dsh")
    launch.route_variables(Provider(("DEEPSEEK_BASE_URL",), "https://api.deepseek.com/anthropic"), [home / ".env"])


def _claude(launch: Launch) -> None:
    variable = "ANTHROPIC_BASE_URL"
    own_file = _folder(launch, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    own = mapping(_json_file(launch, own_file).get("env"))
    for path in (Path.cwd() / ".claude" / name for name in ("settings.json", "settings.local.json")):
        if path != own_file and variable in mapping(_json_file(launch, path).get("env")):
            raise launch.refusal(f"{path} sets {variable}; move it to {own_file} or export it")
    for cloud in ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"):
        if str({**launch.environ, **own}.get(cloud, "")).lower() not in ("", "0", "false"):
            raise launch.refusal(f"{cloud} is set, and that cloud's API is not one that the gateway speaks")
    url = string(own.get(variable)) or launch.environ.get(variable) or ANTHROPIC.default
    launch.environ[variable] = launch.through_gateway(url, variable)
    launch.environ.setdefault("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1")  # it then names its side requests
    if urlsplit(url).hostname == urlsplit(ANTHROPIC.default).hostname:
        launch.environ.setdefault("ENABLE_TOOL_SEARCH", "true")  # its default, but only at Anthropic's own address
    if variable in own:  # its settings outrank the environment, and only --settings outranks them
        if launch.option("--settings"):
            raise launch.refusal(f"{own_file} sets {variable}, and --settings is taken; export the variable instead")
        settings = json.dumps({"env": {variable: launch.environ[variable]}})
        launch.add_options(["--settings", launch.write("settings.json", settings)], at=1)


def _codex(launch: Launch) -> None:
    home = _folder(launch, "CODEX_HOME", ".codex")
    config = _parsed(launch, home / "config.toml", tomllib.loads)
    overrides = launch.option_places("-c", "--config")
    given = {key.strip(): value.strip(" \"'") for key, _, value in (text.partition("=") for _, text in overrides)}

    def setting(path: str) -> str:
        return given.get(path) or _field(config, path)

    if setting("profile") or launch.option("-p", "--profile") or "--oss" in launch.command:
        raise launch.refusal("a profile or --oss chooses its provider; name one with -c model_provider=NAME")
    provider = setting("model_provider") or "openai"
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    if not (url := setting(key)) and provider != "openai":
        raise launch.refusal(f"its settings have no {key}")
    # Codex keeps the -c options of one subcommand only, so this one goes beside the others.
    routed = launch.through_gateway(url or _codex_default_url(launch), key)
    launch.add_options(["-c", f"{key}={routed}"], at=overrides[-1][0] if overrides else None)


def _codex_default_url(launch: Launch) -> str:
    """Return the service that takes Codex's sign-in. Neither takes the other's."""
    if launch.environ.get("CODEX_API_KEY"):
        return OPENAI.default
    status = _ask(launch, "login", "status")
    said = status.stdout + status.stderr if status.returncode == 0 else ""
    if "using ChatGPT" in said:
        return _CHATGPT
    if "API key" in said and "Bedrock" not in said:
        return OPENAI.default
    raise launch.refusal("it is signed in neither with an API key nor with ChatGPT; see `codex login status`")


def _opencode(launch: Launch) -> None:
    """Route each provider in OpenCode's merged settings, which `opencode debug config` prints."""
    try:
        config = mapping(json.loads(_ask(launch, "debug", "config").stdout))
        inline = mapping(json5.loads(launch.environ.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except ValueError:
        raise launch.refusal("`opencode debug config` does not print its settings") from None
    urls = {name: _field(each, "options.baseURL") for name, each in mapping(config.get("provider")).items()}
    urls = {name: url for name, url in urls.items() if url}
    model = [string(config.get("model")), *launch.option("-m", "--model")][-1]
    chosen = model.partition("/")[0]
    if not urls or (chosen and chosen not in urls):
        raise launch.refusal(f"give provider.{chosen or 'NAME'}.options.baseURL in opencode.json")
    for name, url in urls.items():
        options = inline
        for key in ("provider", name, "options"):
            options = options.setdefault(key, {})
        options["baseURL"] = launch.through_gateway(url, f"the baseURL of {name}")
    launch.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps(inline)


def _pi(launch: Launch) -> None:
    """Route pi's providers through a temporary extension, which leaves their models as they are."""
    home = _folder(launch, "PI_CODING_AGENT_DIR", ".pi/agent")
    urls = dict(_PI_BUILT_IN)
    for name, value in mapping(_json_file(launch, home / "models.json").get("providers")).items():
        provider = mapping(value)
        urls[name] = string(provider.get("baseUrl")) or urls.get(name, "")
        models_differ = any("baseUrl" in model for model in objects(provider.get("models")))
        if not urls[name] or models_differ or provider.get("api", _PI_APIS[0]) not in _PI_APIS:
            del urls[name]
    default = "" if launch.option("--model") else _field(_json_file(launch, home / "settings.json"), "defaultProvider")
    if (chosen := [default, *launch.option("--provider")][-1]) and chosen not in urls:
        raise launch.refusal(f"{chosen} needs one baseUrl in {home / 'models.json'}, and an OpenAI or Anthropic API")
    routed = {name: launch.through_gateway(url, f"the baseUrl of {name}") for name, url in urls.items()}
    calls = "".join(f"pi.registerProvider({json.dumps(n)}, {json.dumps({'baseUrl': u})});" for n, u in routed.items())
    launch.add_options(["--extension", launch.write("memory-gateway.js", f"export default (pi) => {{{calls}}};\n")])


def _qwen(launch: Launch) -> None:
    own, project = (_json_file(launch, folder / ".qwen" / "settings.json") for folder in (Path.home(), Path.cwd()))
    for settings in (own, project):
        if settings.get("modelProviders"):
            raise launch.refusal("modelProviders in its settings outranks the environment; set its baseUrl there")
    kinds = [*(_field(each, "security.auth.selectedType") for each in (own, project)), *launch.option("--auth-type")]
    kind = next(filter(None, reversed(kinds)), "openai")
    if kind not in ("openai", "openai-responses", "anthropic"):
        raise launch.refusal(f"it signs in by {kind}, which takes no base URL")
    if launch.option("--openai-base-url"):
        raise launch.refusal("--openai-base-url outranks the environment; export OPENAI_BASE_URL instead")
    variable = "ANTHROPIC_BASE_URL" if kind == "anthropic" else "OPENAI_BASE_URL"
    files = [folder / ".qwen" / ".env" for folder in folders_upward()]
    launch.route_variables(Provider((variable,), _field(own, "security.auth.baseUrl")), files)
    if launch.id not in launch.environ.get(variable, ""):
        raise launch.refusal(f"export {variable}, with your provider's base URL")


def _aider(launch: Launch) -> None:
    """Route Aider by its variables, and refuse if an option or a file would override them."""
    model = [launch.environ.get("AIDER_MODEL", ""), *launch.option("--model")][-1]
    prefix = model.partition("/")[0] if "/" in model else "openai"
    if prefix not in ("openai", "anthropic", *_AIDER_PROVIDERS):
        raise launch.refusal(f"{model} has a route of its own; export OPENAI_API_BASE and use --model openai/NAME")
    if launch.option("--openai-api-base"):
        raise launch.refusal("--openai-api-base outranks the environment; export OPENAI_API_BASE instead")
    for path in (*(folder / ".aider.conf.yml" for folder in folders_upward()), *map(Path, launch.option("--config"))):
        if "openai-api-base" in _parsed(launch, path, yaml.safe_load):
            raise launch.refusal(f"{path} sets openai-api-base; export OPENAI_API_BASE instead")
    if moved := launch.environ.pop("AIDER_OPENAI_API_BASE", ""):
        launch.environ["OPENAI_API_BASE"] = moved
    files = [*dotenv_files(), *map(Path, launch.option("--env-file"))]
    for provider in filter(None, (OPENAI, ANTHROPIC, _AIDER_PROVIDERS.get(prefix))):
        launch.refuse_variables_in(files, provider, "export it instead, since that file outranks the environment")
        if not provider.default and not launch.environ.get(provider.variables[0]):
            raise launch.refusal(f"export {provider.variables[0]}")
        launch.route_variables(provider)


def _cannot(launch: Launch) -> None:
    raise launch.refusal("its base URL is a setting of its own")


_ROUTERS: dict[str, Callable[[Launch], None]] = {
    "dsh": _dsh,
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "pi": _pi,
    "qwen": _qwen,
    "aider": _aider,
    "gemini": _gemini,
    "ollama": _ollama,
    **dict.fromkeys(("open-webui", "cline", "cn", "docker", "podman"), _cannot),
}


def _bypass_proxy(launch: Launch) -> None:
    """Add the gateway to the agent's NO_PROXY, since an HTTP proxy cannot reach this machine's loopback."""
    environ = launch.environ
    if any(value and name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name, value in environ.items()):
        hosts = environ.get("no_proxy") or environ.get("NO_PROXY")
        if hosts != "*":
            with_ours = ",".join(filter(None, (hosts, urlsplit(launch.gateway_url).hostname)))
            environ |= {"no_proxy": with_ours, "NO_PROXY": with_ours}


def _check_batch_arguments(launch: Launch) -> None:
    """Refuse what cmd.exe would run or expand: Windows hands it a batch file's arguments unescaped."""
    if Path(launch.command[0]).suffix.lower() in (".cmd", ".bat"):
        for argument in launch.command[1:]:
            marks = r'["%\r\n]' if " " in argument else r'["%\r\n&|<>^]'  # one with a space is put in quotes
            if found := re.search(marks, argument):
                raise BadInput(f"{launch.name} is a batch file, so its arguments cannot hold {found[0]!r}.")


def _ask(launch: Launch, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [launch.command[0], *arguments]
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace", timeout=60
        )
    except subprocess.TimeoutExpired:
        raise launch.refusal(f"`{launch.name} {' '.join(arguments)}` does not finish") from None


def _folder(launch: Launch, variable: str, default: str) -> Path:
    return Path(launch.environ.get(variable) or Path.home() / default).expanduser()


def _field(value: Any, path: str) -> str:
    for key in path.split("."):
        value = mapping(value).get(key)
    return string(value)


def _json_file(launch: Launch, path: Path) -> Json:
    return _parsed(launch, path, json5.loads)


def _parsed(launch: Launch, path: Path, parse: Callable[[str], Any]) -> Json:
    try:
        return mapping(parse(text)) if (text := text_if_any(path)).strip() else {}
    except ValueError as error:
        raise launch.refusal(f"{path} cannot be read: {error}") from None
    except (yaml.YAMLError, RecursionError):  # the YAML parser's message may quote a key
        raise launch.refusal(f"{path} cannot be parsed") from None
