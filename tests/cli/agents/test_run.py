"""`run`, with small programs in the agents' places."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from gateway.cli.agents.launch import Launch
from gateway.cli.agents.routers import route
from gateway.core.errors import BadInput
from tests.support.gateways import stored

FACT, QUESTION = "The Larkspur database listens on port 6543.", "Which port does the Larkspur database listen on?"
CHAT = """
import json, os, sys, urllib.request
url = os.environ["OPENAI_BASE_URL"]
open("base-url", "w").write(url)
body = json.dumps({"model": "echo", "messages": [{"role": "user", "content": sys.argv[1]}]}).encode()
urllib.request.urlopen(urllib.request.Request(url + "/chat/completions", body, {"Authorization": "Bearer sk-own"}))
"""
GATEWAY, THEIRS = "http://127.0.0.1:8765", "https://models.example/v1"
ROUTED = f"{GATEWAY}/u/run-1-models.example/s/ID"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and scripts")


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch, cli):
    """The person's home, with no agent's settings in it."""
    for name in list(os.environ):
        if name.startswith(
            ("DEEPSEEK_", "DSH_", "CLAUDE_", "CODEX_", "OPENCODE_", "PI_", "AIDER_", "AZURE_", "GOOGLE_", "OLLAMA_")
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    return tmp_path / "user"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return path


def routed(*command, **environ):
    launch = Launch(
        command=list(map(str, command)), environ=environ, scratch=Path.cwd(), gateway_url=GATEWAY, id="ID", names=[]
    )
    route(launch)
    return launch


def memory_header(base_url):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello."}]}).encode()
    try:
        response = urllib.request.urlopen(f"{base_url}/chat/completions", body)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.headers["X-Memory"]


async def test_two_runs_share_the_repositorys_memory_with_no_set_up(cli, services, provider, monkeypatch):
    root = Path.cwd().resolve()
    (root / ".git").mkdir()
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    await asyncio.to_thread(cli, "run", "--session", "trip", "--", sys.executable, "-c", CHAT, FACT)
    (root / "src").mkdir()
    monkeypatch.chdir(root / "src")
    ran = await asyncio.to_thread(cli, "run", sys.executable, "-c", CHAT, QUESTION)

    assert "6543" in provider.last.block
    assert (provider.last.target, provider.last.headers["Authorization"]) == ("/v1/chat/completions", "Bearer sk-own")
    first, second = stored(services)
    assert first.workspace == second.workspace == root.as_posix() and "trip" in first.sessions
    assert (ran.out, "nothing was remembered" in ran.err) == ("", False)
    assert not services.home.policy.exists() and not list(services.home.path.glob("server*"))


async def test_it_uses_the_running_gateway_and_leaves_no_grant(cli, serve, provider, monkeypatch):
    server = await asyncio.to_thread(serve)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    await asyncio.to_thread(cli, "run", "--", sys.executable, "-c", CHAT, FACT)
    used = Path("base-url").read_text()
    assert used.startswith(server.url) and len(provider.seen) == 1
    assert memory_header(used) == "off; reason=unknown-upstream"

    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/s/work/v1")  # it must not be sent round twice
    await asyncio.to_thread(cli, "run", "--", sys.executable, "-c", CHAT, QUESTION)
    assert server.output.count("memory=on") == 2
    assert memory_header(Path("base-url").read_text()).startswith("off")


async def test_a_run_outlasts_a_restart_of_the_gateway(cli, gateway, provider, monkeypatch, announce):
    monkeypatch.setattr("gateway.cli.agents.running.RENEW_SECONDS", 0.02)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    announce(gateway)
    agent = (
        "import os, time\nopen('id', 'w').write(os.environ['OPENAI_BASE_URL'].rpartition('/')[2])\n"
        f"while not os.path.exists('go'): time.sleep(0.01)\n{CHAT}"
    )
    run = asyncio.create_task(asyncio.to_thread(cli, "run", "--", sys.executable, "-c", agent, FACT))
    try:
        while not (Path("id").exists() and Path("id").read_text()):
            await asyncio.sleep(0.01)
        await gateway.restart()
        while (await gateway.http.get(f"/u/run-1-127.0.0.1/s/{Path('id').read_text()}/models")).status == 404:
            await asyncio.sleep(0.01)
    finally:
        Path("go").touch()
        await run
    assert [words for words, _ in gateway.turns()] == [FACT]


def test_the_agents_exit_status_comes_back_and_an_unused_gateway_is_reported(cli):
    ran = cli("run", "--", sys.executable, "-c", "raise SystemExit(7)", ok=False)
    assert ran.code == 7 and "nothing was remembered" in ran.err


@posix
def test_ctrl_c_is_left_to_the_agent_and_a_termination_is_passed_on():
    agent = "import time; print('up', flush=True); time.sleep(100)"
    command = [sys.executable, "-m", "gateway", "run", "--", sys.executable, "-c", agent]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "up\n"
        time.sleep(0.2)
        run.send_signal(signal.SIGINT)
        run.terminate()
        assert run.wait() == 128 + signal.SIGTERM
        assert "Traceback" not in run.stderr.read()


def test_a_run_that_could_have_no_memory_does_not_start(cli, services):
    agent = ("--", sys.executable, "-c", "open('started', 'w')")
    assert "No program is called" in cli("run", "no-such-agent", ok=False).err
    cli("exclude", "private")
    assert "excluded" in cli("run", "--session", "private", *agent, ok=False).err
    services.keyring.create("dana", "key")
    assert "several owners" in cli("run", *agent, ok=False).err
    assert not Path("started").exists()


def test_providers_are_kept_and_a_default_never_outranks_a_given_one():
    assert set(routed("app").upstreams.values()) == {"https://api.openai.com/v1", "https://api.anthropic.com"}
    assert routed("dsh").upstreams == {"run-1-api.deepseek.com": "https://api.deepseek.com/anthropic"}
    environ = routed("aider", OPENAI_API_BASE=THEIRS).environ
    assert environ["OPENAI_API_BASE"] == ROUTED and "OPENAI_BASE_URL" not in environ


def test_the_gateway_is_not_reached_through_an_http_proxy():
    assert routed("app", HTTP_PROXY="http://proxy.example", NO_PROXY="intra").environ["no_proxy"] == "intra,127.0.0.1"


def test_claude_codes_own_settings_name_its_provider(user):
    write(user / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": THEIRS}})
    launch = routed("claude", "-p", "Hello.")
    assert launch.upstreams == {"run-1-models.example": THEIRS} and launch.command[1::2] == ["--settings", "-p"]
    assert json.loads(Path(launch.command[2]).read_text()) == {"env": {"ANTHROPIC_BASE_URL": ROUTED}}


def test_codex_gets_an_override_beside_the_persons_own(user):
    write(user / ".codex/config.toml", f'[model_providers.mine]\nbase_url = "{THEIRS}"')
    launch = routed("codex", "exec", "-c", 'model_provider="mine"', "--", "-c")
    assert launch.upstreams == {"run-1-models.example": THEIRS}
    assert launch.command[4:] == ["-c", f"model_providers.mine.base_url={ROUTED}", "--", "-c"]
    with_key = routed("codex", CODEX_API_KEY="sk-own").command
    assert with_key == ["codex", "-c", f"openai_base_url={GATEWAY}/u/run-1-api.openai.com/s/ID"]


def test_pi_gets_an_extension_that_moves_its_providers(user):
    with_comments = f'// mine\n{{"providers": {{"anthropic": {{"baseUrl": "{THEIRS}"}}, /* last */}}}}'
    write(user / ".pi/agent/models.json", with_comments)
    launch = routed("pi", "--provider", "anthropic")
    assert (
        launch.upstreams["run-1-models.example"] == THEIRS
        and "https://api.anthropic.com" not in launch.upstreams.values()
    )
    assert f'registerProvider("anthropic", {{"baseUrl": "{ROUTED}"}})' in Path(launch.command[-1]).read_text()


def program_printing(path, text):
    write(path, f"#!/bin/sh\necho '{text}'\n").chmod(0o700)
    return path


@posix
def test_opencode_and_codex_are_asked_what_they_would_use(user):
    opencode = program_printing(user / "opencode", json.dumps({"provider": {"a": {"options": {"baseURL": THEIRS}}}}))
    inline = routed(opencode, OPENCODE_CONFIG_CONTENT='{"share": "disabled"}').environ["OPENCODE_CONFIG_CONTENT"]
    assert json.loads(inline) == {"share": "disabled", "provider": {"a": {"options": {"baseURL": ROUTED}}}}
    with pytest.raises(BadInput, match=r"provider\.other\.options\.baseURL"):
        routed(opencode, "-m", "other/model")
    for login, url in (
        ("ChatGPT", "https://chatgpt.com/backend-api/codex"),
        ("an API key", "https://api.openai.com/v1"),
    ):
        assert [*routed(program_printing(user / "codex", f"Logged in using {login}")).upstreams.values()] == [url]
    with pytest.raises(BadInput, match="neither"):
        routed(program_printing(user / "codex", "Logged in using Amazon Bedrock API key"))


def test_claude_code_keeps_its_tool_search_with_anthropic_alone():
    assert routed("claude").environ["ENABLE_TOOL_SEARCH"] == "true"
    assert routed("claude", ENABLE_TOOL_SEARCH="false").environ["ENABLE_TOOL_SEARCH"] == "false"
    assert "ENABLE_TOOL_SEARCH" not in routed("claude", ANTHROPIC_BASE_URL=THEIRS).environ


@pytest.mark.parametrize(
    ("command", "variable", "given", "upstream"),
    [
        (["app"], "AZURE_OPENAI_ENDPOINT", "https://shop.openai.azure.com/", "https://shop.openai.azure.com"),
        (["aider", "--model", "azure/prod"], "AZURE_API_BASE", THEIRS, THEIRS),
        (["aider", "--model", "ollama_chat/small"], "OLLAMA_API_BASE", "", "http://127.0.0.1:11434"),
        (["app"], "GOOGLE_GEMINI_BASE_URL", THEIRS, THEIRS),
        (["gemini"], "GOOGLE_GEMINI_BASE_URL", "", "https://generativelanguage.googleapis.com"),
        (["ollama", "run", "small"], "OLLAMA_HOST", "", "http://127.0.0.1:11434"),
        (["app"], "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434"),
        (["app"], "OLLAMA_HOST", ":9000", "http://127.0.0.1:9000"),
        (["app"], "OLLAMA_HOST", "[::1]/llm/", "http://[::1]:11434/llm"),
        (["app"], "OLLAMA_HOST", "https://box.example", "https://box.example"),
    ],
)
def test_azure_gemini_and_ollama_are_routed_by_their_own_variables(user, command, variable, given, upstream):
    write(user / ".gemini/settings.json", {"security": {"auth": {"selectedType": "gemini-api-key"}}})
    launch = routed(*command, **{variable: given})
    assert launch.upstreams[launch.environ[variable].removeprefix(f"{GATEWAY}/u/").removesuffix("/s/ID")] == upstream
    assert variable not in routed("app").environ


def test_a_batch_file_gets_only_arguments_that_stay_text():
    assert routed("app.cmd", "Tom & Jerry").command[1] == "Tom & Jerry"
    for argument in ("a&calc", 'say "hi" & calc', "%PATH% please", "two\nlines"):
        with pytest.raises(BadInput, match="batch file"):
            routed("app.CMD", argument)


@pytest.mark.parametrize(
    ("command", "environ", "file", "cause"),
    [
        (["app"], {}, (".env", f"export OPENAI_BASE_URL={THEIRS}"), "sets OPENAI_BASE_URL"),
        (["app"], {"OPENAI_BASE_URL": "https://me:secret@models.example"}, None, "cannot hold credentials"),
        (["app"], {"OPENAI_BASE_URL": ROUTED}, None, "under way"),
        (["aider"], {"OPENAI_API_BASE": THEIRS}, (".env", "OPENAI_API_BASE=x"), "outranks"),
        (["aider"], {}, (".aider.conf.yml", "openai-api-base: x"), "sets openai-api-base"),
        (["aider", "--model", "gemini/flash"], {}, None, "route of its own"),
        (["claude"], {"CLAUDE_CODE_USE_BEDROCK": "1"}, None, "BEDROCK"),
        (["claude"], {}, (".claude/settings.json", "{"), "cannot be read"),
        (["codex", "--profile=fast"], {}, None, "profile"),
        (["codex"], {}, (".codex/config.toml", 'model_provider = "ollama"'), "no model_providers.ollama.base_url"),
        (["pi", "--provider", "google"], {}, None, "google needs"),
        (["qwen"], {}, None, "export OPENAI_BASE_URL"),
        (["qwen"], {}, (".qwen/settings.json", {"security": {"auth": {"selectedType": "qwen-oauth"}}}), "qwen-oauth"),
        (
            ["gemini"],
            {},
            (".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}}),
            "terms",
        ),
        (["gemini"], {"GOOGLE_GENAI_USE_GCA": "true"}, None, "terms"),
        (["gemini"], {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, None, "export GOOGLE_VERTEX_BASE_URL"),
        (["gemini"], {"GEMINI_API_KEY": "secret"}, None, "selectedType"),
        (["aider", "--model", "azure/prod"], {}, None, "export AZURE_API_BASE"),
        (["ollama", "serve"], {}, None, "starts the server"),
        (["docker", "run", "agent"], {}, None, "connect"),
    ],
)
def test_what_cannot_be_routed_is_refused_with_its_cause(user, command, environ, file, cause):
    if file:
        write(user / file[0], file[1])
    with pytest.raises(BadInput, match=cause) as refusal:
        routed(*command, **environ)
    assert "secret" not in str(refusal.value)
