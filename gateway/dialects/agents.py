"""What each agent puts on the wire, as data. To support another agent, add a row.

The marks of every row apply to every request, since some agents do not name themselves and most marks
cannot be mistaken. Those that a person might type go under `when_recognised`.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Marks:
    """How to tell the agent's text in the user role from the person's."""

    own: tuple[str, ...] = ()  # a part that starts so is the agent's
    spans: tuple[tuple[str, str], ...] = ()  # from a start to an end, across parts; "" is the message's end
    tags: tuple[str, ...] = ()  # elements before or after the person's words
    cuts: tuple[str, ...] = ()  # the person's words end here
    summaries: tuple[str, ...] = ()  # starts of a summary that replaces earlier history
    staged: tuple[str, ...] = ()  # starts of a made-up message, whose reply is made up too
    quoted: bool = False  # it wraps the prompt in quotation marks


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    name: str
    # Recognised by: the start of its User-Agent, a header of its own, or the start of its system prompt.
    user_agents: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    # Where ids are. A field is a dotted path in the body; a text is what stands before the value.
    session_headers: tuple[str, ...] = ()
    session_fields: tuple[str, ...] = ()
    parent_headers: tuple[str, ...] = ()
    parent_fields: tuple[str, ...] = ()
    parent_texts: tuple[str, ...] = ()
    subagent_headers: tuple[str, ...] = ()  # besides having a parent
    directory_fields: tuple[str, ...] = ()
    directory_texts: tuple[str, ...] = ()
    # Side requests: a header and what it holds, the start of the system prompt or of the last user text.
    side_headers: tuple[tuple[str, str], ...] = ()
    side_prompts: tuple[str, ...] = ()
    side_texts: tuple[str, ...] = ()
    marks: Marks = Marks()
    when_recognised: Marks = Marks()


AGENTS = (
    Agent(
        name="dsh",
        user_agents=("deepseek-harness",),
        headers=("x-deepseek-harness-session-id",),
        session_headers=("x-deepseek-harness-session-id",),
        session_fields=("dsh_session_log.session.id",),
        parent_fields=("dsh_session_log.session.parentSession",),
        parent_texts=("Your parent agent id is ",),
        directory_fields=("dsh_session_log.session.cwd",),
        directory_texts=("Current working directory: ", "Your working directory is "),
        side_headers=(("x-deepseek-harness-compact", "1"),),
        side_prompts=("Create a concise title for an AI coding-assistant session",),
        side_texts=("You are now acting as a compaction engine", "Generate the session title from this JSON"),
        marks=Marks(
            own=(
                "Current runtime context.",
                "Current runtime context: none",
                "Time sampled while preparing turn",
                "<goal_round>",
                "<goal_complete>",
                "<goal_blocked>",
                "<skill_content name=",
                "[SCHEDULE REMINDER",
                "[model changed:",
                "You are repeating the exact same tool call",
                "Repeated tool call detected:",
            ),
            spans=(("This is an automatically generated checkpoint", "</compacted-summary>"),),
            tags=("system-reminder",),
            cuts=('Your parent agent id is "',),
            summaries=("This is an automatically generated checkpoint",),
        ),
        when_recognised=Marks(
            own=(
                "## Referenced sessions",
                "background job ",
                "Agent * sent a message: ",
                "The user switched this session",
                "The approval policy changed",
                "The working directory changed from",
            ),
            spans=(("Background subagent ", ""),),
        ),
    ),
    Agent(
        name="codex",
        user_agents=("codex",),
        headers=("x-codex-turn-metadata",),
        session_headers=("session-id", "thread-id"),
        parent_headers=("x-codex-parent-thread-id",),
        subagent_headers=("x-openai-subagent",),
        directory_texts=("<cwd>",),
        side_headers=(("x-codex-turn-metadata", '"request_kind":"compaction"'),),
        side_texts=("You are performing a CONTEXT CHECKPOINT COMPACTION",),
        marks=Marks(
            own=("# AGENTS.md instructions for ",),
            tags=("environment_context", "subagent_notification", "user_instructions", "turn_aborted"),
            summaries=("Another language model started to solve this problem",),
        ),
        when_recognised=Marks(tags=("user_shell_command", "skill")),
    ),
    Agent(
        name="claude-code",
        user_agents=("claude-cli", "claude-code"),
        headers=("x-claude-code-session-id",),
        session_headers=("x-claude-code-session-id",),
        session_fields=("metadata.user_id.session_id",),
        subagent_headers=("x-claude-code-agent-id",),
        directory_texts=("Primary working directory: ",),
        side_headers=(
            ("x-claude-code-request-class", "compaction"),
            ("x-claude-code-request-class", "auxiliary"),
        ),
        side_texts=("CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.", "[SUGGESTION MODE:"),
        marks=Marks(
            own=("[Request interrupted by user", "<command-name>", "<command-message>"),
            tags=("local-command-caveat", "local-command-stdout", "task-notification"),
            summaries=("This session is being continued from a previous conversation",),
        ),
        when_recognised=Marks(
            own=("Base directory for this skill:",),
            tags=("bash-input", "bash-stdout", "bash-stderr", "ide_opened_file", "ide_selection"),
        ),
    ),
    Agent(
        name="opencode",
        user_agents=("opencode",),
        headers=("x-opencode-session-id",),
        session_headers=("x-opencode-session-id", "x-session-affinity"),
        parent_headers=("x-parent-session-id",),
        directory_texts=("<env>\n  Working directory: ",),
        side_prompts=("You are a title generator.", "You are a context summarization agent."),
        marks=Marks(own=("Continue if you have next steps, or stop and ask",)),
        when_recognised=Marks(summaries=("What did we do so far?",), quoted=True),
    ),
    Agent(
        name="qwen-code",
        user_agents=("qwencode",),
        directory_texts=("I'm currently working in the directory: ",),
        side_prompts=(
            "You are a security classifier for an AI coding agent",
            "You are now acting as the managed memory extraction subagent",
            "You are the component that summarizes a conversation",
        ),
        marks=Marks(
            spans=(("--- Content from referenced files ---", "--- End of content ---"),),
            cuts=("\n--- Content from referenced files ---",),
        ),
        when_recognised=Marks(summaries=("<state_snapshot>",)),
    ),
    Agent(
        name="pi",
        prompts=("You are an expert coding assistant operating inside pi",),
        session_headers=("session_id",),
        side_prompts=("You are a context summarization assistant.",),
        marks=Marks(
            own=("Attached image(s) from tool result:",),
            summaries=("The conversation history before this point was compacted into the following summary:",),
        ),
    ),
    Agent(
        name="aider",
        prompts=("Act as an expert software developer.", "Act as an expert code analyst."),
        side_prompts=(
            "*Briefly* summarize this partial conversation",
            "You are an expert software engineer that generates concise, one-line Git commit",
        ),
        marks=Marks(
            cuts=("\n\n# *SEARCH/REPLACE block* Rules:",),
            summaries=("I spoke to you previously about a number of things.",),
            staged=(
                "I switched to a new code base.",
                "Here are some READ ONLY files",
                "Here are summaries of some files present in my git repository",
                "I have *added these files to the chat*",
                "I am not sharing any files that you can edit yet.",
                "Don't try and edit any existing code without asking me to add the files",
            ),
        ),
        when_recognised=Marks(
            cuts=("\n\nTo suggest changes to a file you MUST return", "\n\n# File editing rules:"),
            staged=("I committed the changes with git hash", "I updated the files."),
        ),
    ),
    Agent(name="openai-agents", user_agents=("agents/",)),
    Agent(
        name="open-webui",
        headers=("x-openwebui-chat-id",),
        session_headers=("x-openwebui-chat-id",),
        side_headers=(("x-openwebui-task", "_"),),  # every task's name has one
        side_texts=(
            "### Task:\nGenerate a",
            "### Task:\nGenerate 1-3",
            "### Task:\nSuggest",
            "### Task:\nAnalyze the chat",
        ),
    ),
    Agent(
        name="cline",
        prompts=("You are Cline",),
        session_headers=("x-task-id",),
        directory_texts=("# Current Working Directory (",),
        marks=Marks(tags=("environment_details",)),
        when_recognised=Marks(spans=(("[*] Result:", ""),)),
    ),
)

UNKNOWN = Agent(
    name="unknown",
    session_headers=("x-session-id", "x-conversation-id", "x-chat-id", "x-thread-id"),
    session_fields=("prompt_cache_key",),
)
