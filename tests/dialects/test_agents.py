"""Each agent's habits, read from small requests in its shape."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict

from gateway.dialects.agents import AGENTS
from gateway.dialects.conversation import read_conversation
from gateway.dialects.registry import CHAT
from gateway.dialects.words import splitter, visible_reply

NAMES = ["unknown", *(agent.name for agent in AGENTS)]
SAID = "Move the hives on Sunday."
REMINDER = "<system-reminder>\nBe careful.\n</system-reminder>"
AGAIN = "\n\nTo suggest changes to a file you MUST return something."
CHILD = "1c82e902-a97a-4c6e-8abe-dec00849fb8a"
DSH, CODEX = {"User-Agent": "deepseek-harness/1"}, {"User-Agent": "codex_exec/1"}
CLAUDE, QWEN = {"User-Agent": "claude-cli/2"}, {"User-Agent": "QwenCode/1"}
PI = "You are an expert coding assistant operating inside pi."


def read(*parts, headers=(), system=None, **fields):
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": [{"type": "text", "text": part} for part in parts or [SAID]]})
    return read_conversation(CHAT, {"messages": messages, **fields}, CIMultiDict(headers))


@pytest.mark.parametrize(
    ("agent", "parts"),
    [
        ("dsh", [SAID, REMINDER, "Current runtime context. This snapshot is new."]),
        ("dsh", [f'{SAID}Your parent agent id is "s-1". Before you finish, report.']),
        ("dsh", ["This is an automatically generated checkpoint", "Bees.", "</compacted-summary>", SAID]),
        ("dsh", [f"Background subagent {CHILD} finished.", "Its closing message:", "Forty.", SAID]),
        ("dsh", [f"Agent {CHILD} sent a message: ", "Forty.", SAID]),
        ("dsh", ["background job bash-1 (bash: make) finished well", SAID]),
        ("dsh", ["The user switched this session to plan mode.", SAID]),
        ("codex", ["# AGENTS.md instructions for /p\n\n<INSTRUCTIONS>\nTabs.", SAID]),
        ("codex", ["<environment_context>\n<cwd>/p</cwd>\n</environment_context>", SAID]),
        ("claude-code", [REMINDER, REMINDER, SAID]),
        ("claude-code", ["<command-name>/model</command-name>\n<command-args>small</command-args>", SAID]),
        (
            "claude-code",
            [
                f"<command-message>a</command-message>\n<command-name>/a</command-name>\n<command-args>{SAID}</command-args>",
                "Base directory for this skill: /skills/a",
            ],
        ),
        ("opencode", [f'"{SAID}"']),
        ("opencode", [SAID, 'Called the Read tool with the following input: {"filePath":"a"}', "The file."]),
        ("qwen-code", [SAID, "\n--- Content from referenced files ---", "A file.", "\n--- End of content ---"]),
        ("qwen-code", [f"{REMINDER}\n{SAID}\n--- Content from referenced files ---\nA file."]),
        ("pi", [f'<file name="/p/a.txt">\nA file.\n</file>\n{SAID}']),
        ("pi", [f'<skill name="a" location="/a">\nSteps.\n</skill>\n\n{SAID}']),
        ("aider", [f"{SAID}\n\n# *SEARCH/REPLACE block* Rules:\n\nMany."]),
        ("aider", [f"{SAID}\n\nTo suggest changes to a file you MUST return the entire content.{AGAIN}"]),
        ("aider", ["/add hives.py  \n", "/exit  \n", SAID]),
        ("cline", [f"<task>\n{SAID}\n</task>", "<environment_details>\nTabs.\n</environment_details>"]),
        ("cline", ["[read_file for 'a.txt'] Result:", "A file.", SAID]),
        ("unknown", [f"{REMINDER}\n\n{SAID}\n\n{REMINDER}"]),
    ],
)
def test_only_the_persons_words_are_left(agent, parts):
    assert splitter(agent).split(parts).words == SAID


@pytest.mark.parametrize("agent", NAMES)
@pytest.mark.parametrize(
    "typed",
    [
        "What did we do so far?",
        "I updated the files. Now run the tests.",
        "I have just added these files to the chat so you can look.",
        "I switched to a new code base. It is in Rust.",
        "I spoke to you previously about a number of things. One was bees.",
        "background job failures are up since Monday",
        "Background subagent support would be nice",
        "Agent Smith sent a message: come at noon",
        "The approval policy changed last week, so ask Dana",
        "The working directory changed from src to lib",
        'Why does the log say Your parent agent id is "x"?',
        "Why do I see <system-reminder>hi</system-reminder>",
        "<system-reminder> is a tag that never closes here",
        "### Task:\nGenerate a list of bird names",
        "[ask_followup_question for 'Which?'] Result:\n<answer>Blue</answer>",
        '"Hamlet" or "Macbeth"',
        "<b>bold</b> or <i>not</i>",
    ],
)
def test_words_that_resemble_a_mark_stay(agent, typed):
    assert splitter(agent).split([typed]).words == typed
    assert not splitter(agent).is_side_text(typed)


@given(st.sampled_from(NAMES), st.lists(st.text(st.characters(exclude_characters='"'), max_size=30), max_size=3))
def test_ordinary_text_is_kept_whole(agent, parts):
    parts = [f"so {part}" for part in parts]
    assert splitter(agent).split(parts).words == "\n".join(part.strip() for part in parts)


def test_a_quoted_rule_heading_is_kept_when_the_real_one_follows():
    typed = "What does this mean?\n\n# File editing rules:\nNone."
    assert splitter("aider").split([f"{typed}\n\n# File editing rules:\n\nMany."]).words == typed


def test_opencodes_quoting_is_undone_and_backslashes_stay():
    assert splitter("opencode").split([r'"say \"hi\" in C:\new"']).words == r'say "hi" in C:\new'


@pytest.mark.parametrize("piece", ["<system-reminder>", "\n</skill>", "Agent -", '\\"', " ", "<cwd>", "\n\n# "])
def test_megabytes_of_near_marks_are_read(piece):
    """Quadratic matching would run into the suite's time limit."""
    text = f'"a {piece * (1_000_000 // len(piece))}b'
    for agent in ("dsh", "opencode", "aider"):
        assert splitter(agent).split([text, text[3:]]).words == f"{text}\n{text[3:].strip()}"
    assert read(system=text).directory == ""


def test_made_up_exchanges_and_summaries_are_no_turns():
    texts = [
        "I spoke to you previously about a number of things.\nBees.",
        "Ok.",
        "I have *added these files to the chat* so you can edit them.",
        "Ok.",
        SAID,
    ]
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    steps = read_conversation(CHAT, {"messages": messages}, CIMultiDict()).steps
    assert [(step.kind, step.start) for step in steps] == [("summary", 0), ("reply", 1), ("words", 4)]


@pytest.mark.parametrize(
    ("request_", "agent", "sessions", "parents"),
    [
        (read(headers={"X-DeepSeek-Harness-Session-Id": "a"}), "dsh", ["a"], []),
        (read(headers=DSH, dsh_session_log={"session": {"id": "b", "parentSession": "a"}}), "dsh", ["b"], ["a"]),
        (read(SAID, 'Your parent agent id is "a". Before you finish, report.', headers=DSH), "dsh", [], ["a"]),
        (read(SAID, '<system-reminder>Your parent agent id is "a"</system-reminder>', headers=DSH), "dsh", [], []),
        (
            read(headers={**CODEX, "session-id": "a", "thread-id": "b", "x-codex-parent-thread-id": "a"}),
            *("codex", ["a", "b"], ["a"]),
        ),
        (read(headers=CLAUDE, metadata={"user_id": json.dumps({"session_id": "a"})}), "claude-code", ["a"], []),
        (read(headers={"x-opencode-session-id": "b", "x-parent-session-id": "a"}), "opencode", ["b"], ["a"]),
        (read(headers={"session_id": "a"}, system=PI), "pi", ["a"], []),
        (read(system="Formatting re-enabled. \nAct as an expert software developer."), "aider", [], []),
        (read(headers={"User-Agent": "Agents/Python 1"}), "openai-agents", [], []),
        (read(headers={"X-OpenWebUI-Chat-Id": "a"}), "open-webui", ["a"], []),
        (read(prompt_cache_key="a", metadata={"user_id": "not json"}, dsh_session_log=[1]), "unknown", ["a"], []),
    ],
)
def test_agent_and_ids(request_, agent, sessions, parents):
    assert (request_.agent, request_.sessions, request_.parents) == (agent, sessions, parents)
    assert request_.subagent == bool(parents)


@pytest.mark.parametrize(
    ("request_", "directory"),
    [
        (read(dsh_session_log={"session": {"cwd": "/p"}}), "/p"),
        (read(SAID, 'Current runtime context.\nCurrent working directory: "C:\\\\a b".', headers=DSH), "C:\\a b"),
        (read(system="Hello. Your working directory is /p/v1.2. Be good.", headers=DSH), "/p/v1.2"),
        (read("<environment_context><cwd>/J. Doe/p</cwd></environment_context>", SAID, headers=CODEX), "/J. Doe/p"),
        (read(system=" - Primary working directory: /J. Doe/p\n - More", headers=CLAUDE), "/J. Doe/p"),
        (read(system="<env>\n  Working directory: /p\n</env>"), "/p"),
        (read("<system-reminder>I'm currently working in the directory: /p\n</system-reminder>", headers=QWEN), "/p"),
        (
            read(system=f"{PI}\nSee <cwd>/x</cwd>.\nCurrent working directory: ours\nCurrent working directory: /p"),
            "/p",
        ),
        (
            read(SAID, "<environment_details>\n# Current Working Directory (/p (2)) Files\n</environment_details>"),
            "/p (2)",
        ),
        (read("Current working directory: /typed/by/the/person"), ""),
    ],
)
def test_working_directory(request_, directory):
    assert request_.directory == directory


@pytest.mark.parametrize(
    "request_",
    [
        read(headers={"x-deepseek-harness-compact": "1"}),
        read(SAID, "You are now acting as a compaction engine."),
        read(headers={"x-codex-turn-metadata": '{"request_kind": "compaction"}'}),
        read(headers={"x-claude-code-request-class": "auxiliary"}),
        read("CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.", headers=CLAUDE),
        read(system="You are a title generator."),
        read(system="You are a security classifier for an AI coding agent."),
        read(system="*Briefly* summarize this partial conversation."),
        read(headers={"X-OpenWebUI-Task": "title_generation"}),
        read("### Task:\nGenerate a concise, short title summarizing the chat history."),
    ],
)
def test_side_requests(request_):
    assert request_.side_request


@pytest.mark.parametrize(
    "request_",
    [
        read(headers={"X-OpenWebUI-Task": ""}),
        read(headers={"x-codex-turn-metadata": '{"request_kind":"turn"}'}),
        read("CRITICAL: Respond with TEXT ONLY. Do NOT call any tools."),
        read("You are a title generator. Name my boat."),
    ],
)
def test_a_persons_request_is_no_side_request(request_):
    assert not request_.side_request


def test_subagents_that_name_no_parent():
    assert read(headers={"x-claude-code-agent-id": "a"}).subagent
    assert read(system="You are a general-purpose subagent working for a parent agent.").subagent


def test_folded_reasoning_is_not_the_reply():
    assert visible_reply("<think>Hm.</think>\nYes.") == "Yes."
    assert visible_reply("Use <think>x</think> tags.") == "Use <think>x</think> tags."
