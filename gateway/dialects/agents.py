"""What each agent puts on the wire, as data. To support another agent, add a row.

An agent behind another proxy may lose its name, so the `marks` of every row apply to every request. A mark that
a person might type goes under `when_recognised`, and is long enough not to be typed there by chance.

In a mark, `…` stands for a short stretch of one line, and `∎` for the end of the text.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Marks:
    """How to tell the agent's text in the user role from the person's."""

    own: tuple[str, ...] = ()  # a part that starts so is the agent's
    lead_ins: tuple[str, ...] = ()  # and so is the one part after it
    spans: tuple[tuple[str, str], ...] = ()  # or every part up to the one with this end
    tags: tuple[str, ...] = ()  # elements before the person's words, or on lines of their own after them
    wrappers: tuple[str, ...] = ()  # elements around the person's words
    cuts: tuple[str, ...] = ()  # the person's words end here
    summaries: tuple[str, ...] = ()  # starts of a summary that replaces earlier history
    staged: tuple[str, ...] = ()  # starts of a made-up message, whose reply is made up too
    side_texts: tuple[str, ...] = ()  # starts of the last user text of a side request
    quoted: bool = False  # it wraps the prompt in quotation marks


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    name: str
    # Recognised by: the start of its User-Agent, a header of its own, or the start of its system prompt.
    user_agents: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    # Where ids are. A field is a dotted path in the body; in a text, `…` is the value.
    session_headers: tuple[str, ...] = ()
    session_fields: tuple[str, ...] = ()
    parent_headers: tuple[str, ...] = ()
    parent_fields: tuple[str, ...] = ()
    parent_texts: tuple[str, ...] = ()
    directory_fields: tuple[str, ...] = ()
    directory_texts: tuple[str, ...] = ()
    # Subagents that name no parent: a header, or the start of the system prompt.
    subagent_headers: tuple[str, ...] = ()
    subagent_prompts: tuple[str, ...] = ()
    # Side requests: a header and what it holds ("" for anything), or the start of the system prompt.
    side_headers: tuple[tuple[str, str], ...] = ()
    side_prompts: tuple[str, ...] = ()
    marks: Marks = Marks()
    when_recognised: Marks = Marks()


_DSH_SUMMARY = "This is an automatically generated checkpoint"
# Not the tools that ask the person, since their results hold the answer.
_CLINE_TOOLS = ("read_file", "write_to_file", "replace_in_file", "execute_command", "search_files", "list_files")
# A restored chat holds them as messages that end in two spaces.
_AIDER_COMMANDS = ("add ", "drop", "read-only ", "model ", "tokens", "undo", "diff", "commit", "exit", "quit")

AGENTS = (
    Agent(
        name="dsh",
        user_agents=("deepseek-harness",),
        headers=("x-deepseek-harness-session-id",),
        session_headers=("x-deepseek-harness-session-id",),
        session_fields=("dsh_session_log.session.id",),
        parent_fields=("dsh_session_log.session.parentSession",),
        parent_texts=("Your parent agent id is …",),
        directory_fields=("dsh_session_log.session.cwd",),
        directory_texts=("Current working directory: …", "Your working directory is …."),
        side_headers=(("x-deepseek-harness-compact", "1"),),
        side_prompts=("Create a concise title for an AI coding-assistant session",),
        marks=Marks(
            own=("Current runtime context. This snapshot", "Time sampled while preparing turn"),
            spans=((_DSH_SUMMARY, "</compacted-summary>"),),
            tags=("system-reminder",),
            summaries=(_DSH_SUMMARY,),
            side_texts=("You are now acting as a compaction engine",),
        ),
        when_recognised=Marks(
            own=(
                "Current runtime context.",
                "Current runtime context: none",
                "<goal_round>",
                "<goal_complete>",
                "<goal_blocked>",
                "<skill_content name=",
                "[SCHEDULE REMINDER",
                "[model changed: assistant turns",
                "You are repeating the exact same tool call",
                "Repeated tool call detected:",
                "## Referenced sessions\n\nThe JSON below",
                "background job … (…) finished ",
                "Background subagent …-…-…-…-",
                "Agent …-… sent a message: ",
                "The user switched this session … mode.∎",
                'The approval policy changed from "…" to "…" (changed by the user)',
                'The working directory changed from "…" to "…".∎',
            ),
            lead_ins=("Its closing message:∎", "Agent …-… sent a message:∎"),
            cuts=('Your parent agent id is "…". Before you finish',),
        ),
    ),
    Agent(
        name="codex",
        user_agents=("codex",),
        headers=("x-codex-turn-metadata",),
        session_headers=("session-id", "thread-id"),
        parent_headers=("x-codex-parent-thread-id",),
        subagent_headers=("x-openai-subagent",),
        directory_texts=("<cwd>…</cwd>",),
        side_headers=(("x-codex-turn-metadata", '"request_kind":"compaction"'),),
        marks=Marks(
            own=("# AGENTS.md instructions for …\n\n<INSTRUCTIONS>", "# AGENTS.md instructions\n\n<INSTRUCTIONS>"),
            tags=("environment_context", "subagent_notification", "turn_aborted"),
            summaries=("Another language model started to solve this problem",),
            side_texts=("You are performing a CONTEXT CHECKPOINT COMPACTION",),
        ),
        when_recognised=Marks(
            own=("# AGENTS.md instructions for ",), tags=("user_instructions", "user_shell_command", "skill")
        ),
    ),
    Agent(
        name="claude-code",
        user_agents=("claude-cli", "claude-code"),
        headers=("x-claude-code-session-id",),
        session_headers=("x-claude-code-session-id",),
        session_fields=("metadata.user_id.session_id",),
        subagent_headers=("x-claude-code-agent-id",),
        directory_texts=("Primary working directory: …",),
        side_headers=(("x-claude-code-request-class", "compaction"), ("x-claude-code-request-class", "auxiliary")),
        side_prompts=("You are naming a coding session", "You are a security monitor for autonomous AI coding agents"),
        marks=Marks(
            tags=("local-command-caveat", "local-command-stdout", "local-command-stderr", "task-notification"),
            summaries=("This session is being continued from a previous conversation",),
            side_texts=("[SUGGESTION MODE: Suggest what the user",),
        ),
        when_recognised=Marks(
            # A built-in command opens with its name. One that opens with its message has a prompt as arguments.
            own=("[Request interrupted by user", "<command-name>", "Base directory for this skill:"),
            tags=(
                *("command-message", "command-name", "ide_opened_file", "ide_selection"),
                *("bash-input", "bash-stdout", "bash-stderr"),
            ),
            wrappers=("command-args",),
            side_texts=(
                "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.",
                "The user stepped away and is coming back.",
                "Perform a web search for the query: ",
                "Web page content:\n---",
            ),
        ),
    ),
    Agent(
        name="opencode",
        user_agents=("opencode",),
        headers=("x-opencode-session-id",),
        session_headers=("x-opencode-session-id", "x-session-affinity"),
        parent_headers=("x-parent-session-id",),
        directory_texts=("<env>\n  Working directory: …",),
        side_prompts=("You are a title generator.", "You are a context summarization agent."),
        # Its summary answers "What did we do so far?". People ask that too, and a message that
        # already has its reply is never archived, so it needs no mark.
        when_recognised=Marks(
            own=(
                "Continue if you have next steps, or stop and ask for clarification",
                "Summarize the task tool output above and continue with your task.∎",
                "The following tool was executed by the user∎",
                "Attached media from tool result:",
            ),
            lead_ins=("Called the Read tool with the following input: {",),
            quoted=True,
        ),
    ),
    Agent(
        name="qwen-code",
        user_agents=("qwencode",),
        directory_texts=("I'm currently working in the directory: …",),
        subagent_prompts=("You are a general-purpose subagent working for a parent agent.",),
        side_prompts=(
            "You are a security classifier for an AI coding agent",
            "You are now acting as the managed memory extraction subagent",
            "You are the component that summarizes a conversation",
            "Generate a concise, sentence-case title (3-7 words)",
        ),
        when_recognised=Marks(
            spans=(("--- Content from referenced files ---", "--- End of content ---"),),
            cuts=("\n--- Content from referenced files ---",),
            summaries=("<state_snapshot>",),
            side_texts=("Analyze *only* the content and structure of your immediately",),
        ),
    ),
    Agent(
        name="pi",
        prompts=("You are an expert coding assistant operating inside pi",),
        session_headers=("session_id",),
        directory_texts=("\nCurrent working directory: …",),
        side_prompts=("You are a context summarization assistant.",),
        marks=Marks(
            own=(
                "Attached image(s) from tool result:∎",
                "The following is a summary of a branch that this conversation came back from:",
            ),
            summaries=("The conversation history before this point was compacted into the following summary:",),
        ),
        when_recognised=Marks(own=("Ran `…`\n```\n", "Ran `…`\n(no output)"), tags=("file", "skill")),
    ),
    Agent(
        name="aider",
        prompts=(
            *("Act as an expert software developer", "Act as an expert code analyst."),
            *("Act as an expert architect engineer", "Formatting re-enabled. \nAct as an expert"),
        ),
        side_prompts=(
            "*Briefly* summarize this partial conversation",
            "You are an expert software engineer that generates concise, one-line Git commit",
        ),
        marks=Marks(
            cuts=("\n\n# *SEARCH/REPLACE block* Rules:",),
            summaries=("I spoke to you previously about a number of things.\n",),
            staged=(
                "I switched to a new code base. Please don't consider the above files",
                "Here are some READ ONLY files, provided for your reference.",
                "Here are summaries of some files present in my git repository.\n",
                "I am working with you on code in a git repository.\nHere are summaries",
                "I have *added these files to the chat* so you",
                "I am not sharing any files that you can edit yet.∎",
                "I am not sharing the full contents of any files with you yet.∎",
                "Don't try and edit any existing code without asking me to add the files",
            ),
        ),
        when_recognised=Marks(
            own=(
                "I added these files to the chat: …\nLet me know if there are others",
                "# Fix any errors below, if possible.\n",
                "# … SEARCH/REPLACE … failed to match!",
                *(f"/{command}…  \n∎" for command in _AIDER_COMMANDS),
            ),
            cuts=(
                "\n\nTo suggest changes to a file you MUST return the entire content",
                "\n\n# File editing rules:",
                "\n\n# V4A Diff Format Rules:",
            ),
        ),
    ),
    Agent(name="openai-agents", user_agents=("agents/",)),
    Agent(
        name="open-webui",
        headers=("x-openwebui-chat-id",),
        session_headers=("x-openwebui-chat-id",),
        side_headers=(("x-openwebui-task", ""),),  # `connect` sets it up
        marks=Marks(
            side_texts=(
                "### Task:\nGenerate a concise… summarizing the chat history.",
                "### Task:\nGenerate 1-3 broad tags",
                "### Task:\nSuggest 3-5 relevant follow-up questions",
                "### Task:\nYou are an autocompletion system.",
            )
        ),
    ),
    Agent(
        name="cline",
        prompts=("You are Cline,",),
        directory_texts=("# Current Working Directory (…) Files",),
        marks=Marks(tags=("environment_details",)),
        when_recognised=Marks(
            own=tuple(f"[{tool} for '" for tool in _CLINE_TOOLS),
            lead_ins=tuple(f"[{tool} for '…] Result:∎" for tool in _CLINE_TOOLS),
            wrappers=("task",),
        ),
    ),
)

UNKNOWN = Agent(
    name="unknown",
    session_headers=("x-session-id", "x-conversation-id", "x-chat-id", "x-thread-id"),
    session_fields=("prompt_cache_key",),
)
