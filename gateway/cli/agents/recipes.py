"""The settings that point each agent at a base URL. Every value is quoted by the rules of its file."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass

import tomlkit


@dataclass(frozen=True, slots=True)
class Recipe:
    place: str
    settings: Callable[[str, str], str]  # of the base URL without /v1, and the model
    notes: tuple[str, ...] = ()
    names_folder: bool = True  # it says where it is working, so it needs no workspace in the URL
    chat_server: bool = False
    provider: str = ""  # the domain of the one whose key or sign-in it sends unless it is told otherwise


def _json(value: object) -> str:
    return json.dumps(value, indent=2)


def _codex(base: str, model: str) -> str:
    provider = {"name": "Memory Gateway", "base_url": f"{base}/v1", "env_key": "OPENAI_API_KEY"}
    return tomlkit.dumps({"model_provider": "memory", "model_providers": {"memory": provider}})


def _codex_with_chatgpt(base: str, model: str) -> str:
    return tomlkit.dumps({"openai_base_url": base})


def _opencode(base: str, model: str) -> str:
    options = {"baseURL": f"{base}/v1", "apiKey": "{env:OPENAI_API_KEY}"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}
    return _json({"model": f"memory/{model}", "provider": {"memory": provider}})


def _pi(base: str, model: str) -> str:
    provider = {"baseUrl": f"{base}/v1", "api": "openai-completions", "apiKey": "OPENAI_API_KEY"}
    compat = {"sendSessionAffinityHeaders": True}
    return _json({"providers": {"memory": {**provider, "compat": compat, "models": [{"id": model}]}}})


def _open_webui(base: str, model: str) -> str:
    headers = {
        "X-OpenWebUI-Chat-Id": "{{CHAT_ID}}",
        "X-OpenWebUI-Task": "{{TASK}}",
        "X-OpenWebUI-User-Id": "{{USER_ID}}",
    }
    return f"URL      {base}/v1\nKey      your provider's key\nHeaders  {json.dumps(headers)}"


# A JSON string is a YAML string too.
def _librechat(base: str, model: str) -> str:
    return f"""\
endpoints:
  custom:
    - name: "Memory Gateway"
      baseURL: {json.dumps(f"{base}/v1")}
      apiKey: "${{OPENAI_API_KEY}}"
      models:
        default: [{json.dumps(model)}]
      headers:
        X-Session-Id: "{{{{LIBRECHAT_BODY_CONVERSATIONID}}}}"
        X-User-Id: "{{{{LIBRECHAT_USER_ID}}}}"
      titleConvo: true
"""


def _continue(base: str, model: str) -> str:
    return f"""\
models:
  - name: "Memory Gateway"
    provider: openai
    model: {json.dumps(model)}
    apiBase: {json.dumps(f"{base}/v1")}
    apiKey: "YOUR_PROVIDER_KEY"
    roles: [chat]
"""


def _cline(base: str, model: str) -> str:
    return f"API Provider  OpenAI Compatible\nBase URL      {base}/v1\nModel ID      {model}"


def _variable(name: str, suffix: str) -> Callable[[str, str], str]:
    def settings(base: str, model: str) -> str:
        url = base + suffix  # percent-encoded, so it holds no quotation mark
        return f"$env:{name} = '{url}'" if sys.platform == "win32" else f"export {name}={shlex.quote(url)}"

    return settings


_SHELL = "Set this where the agent starts"
_KEY = "It sends the key in OPENAI_API_KEY, which the gateway passes on to the upstream."

RECIPES = {
    "codex": Recipe(
        "Add this to ~/.codex/config.toml, with the first line above any table",
        _codex,
        (_KEY, "The upstream must speak the Responses API."),
    ),
    "codex-chatgpt": Recipe(
        "Add this to ~/.codex/config.toml, above any table",
        _codex_with_chatgpt,
        ("This is for a ChatGPT sign-in. The upstream must be https://chatgpt.com/backend-api/codex.",),
    ),
    "opencode": Recipe("Add this to ~/.config/opencode/opencode.json", _opencode, (_KEY,)),
    "pi": Recipe("Add this to ~/.pi/agent/models.json", _pi, (_KEY, "Start it with `pi --provider memory`.")),
    "open-webui": Recipe(
        "In the admin settings, add an OpenAI connection",
        _open_webui,
        ("The task header keeps titles, tags and suggestions out of memory.",),
        names_folder=False,
        chat_server=True,
    ),
    "librechat": Recipe(
        "Add this to librechat.yaml",
        _librechat,
        ("Keep the default titlePrompt, by which its title requests are known and kept out of memory.",),
        names_folder=False,
        chat_server=True,
    ),
    "cline": Recipe("In Cline's settings, choose", _cline, ("The API key is your provider's.",)),
    "continue": Recipe(
        "Add this to ~/.continue/config.yaml",
        _continue,
        ("Keep it to the chat role: edits would be archived as your words. Only its command line names a folder.",),
        names_folder=False,
    ),
    "claude": Recipe(
        _SHELL,
        _variable("ANTHROPIC_BASE_URL", ""),
        ("The upstream must speak the Messages API.",),
        provider="anthropic.com",
    ),
    "dsh": Recipe(
        _SHELL,
        _variable("DEEPSEEK_BASE_URL", "/v1"),
        ("For DeepSeek, the upstream is https://api.deepseek.com/anthropic.",),
    ),
    "gemini": Recipe(
        _SHELL,
        _variable("GOOGLE_GEMINI_BASE_URL", ""),
        (
            "The upstream is https://generativelanguage.googleapis.com. Choose the API key with /auth in gemini first.",
            "With a Google sign-in it ignores this, and gets no memory: Google's terms forbid a proxy there.",
        ),
    ),
    "ollama": Recipe(
        "Set this where the client starts, and not for `ollama serve`",
        _variable("OLLAMA_HOST", ""),
        ("The upstream is Ollama's own address, usually http://127.0.0.1:11434.",),
        names_folder=False,
    ),
    "azure": Recipe(
        _SHELL,
        _variable("AZURE_OPENAI_ENDPOINT", ""),
        ("The upstream is your resource's endpoint, such as https://NAME.openai.azure.com.",),
        names_folder=False,
    ),
    "qwen": Recipe(_SHELL, _variable("OPENAI_BASE_URL", "/v1")),
    "aider": Recipe(_SHELL, _variable("OPENAI_API_BASE", "/v1"), names_folder=False),
    "openai": Recipe(_SHELL, _variable("OPENAI_BASE_URL", "/v1"), names_folder=False),
}
