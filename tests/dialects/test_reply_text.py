import pytest

from gateway.dialects.agents import built_in
from gateway.dialects.reply_text import visible_reply, without_calls, without_client_tools, without_reasoning

ANSWER = "The dose is nine drops."
CALL = '{"name": "memory_write", "arguments": {"content": "Bins go out."}}'


@pytest.mark.parametrize(
    "text",
    [
        f"<think>Ninety?</think>\n{ANSWER}",
        f"Ninety?\n</think>\n\n{ANSWER}",
        f"Ninety?</think>{ANSWER}",
        f"Ninety? </think>\n\n{ANSWER}",
        f"[THINK]Ninety?[/THINK]{ANSWER}",
        f"<|channel|>analysis<|message|>Ninety?<|end|><|start|>assistant<|channel|>final<|message|>{ANSWER}<|return|>",
        f"analysisNinety?assistantfinal{ANSWER}",
    ],
)
def test_reasoning_is_not_the_reply(text):
    assert visible_reply(text) == ANSWER
    assert without_reasoning(text).strip() == ANSWER


@pytest.mark.parametrize(
    "text",
    [
        "Use <think>x</think> tags.",
        "Split the text at `</think>` and keep the rest.",
        "It ends with a </think> tag.",
        "Like so:\n```\nHm.\n</think>\n\nYes.\n```",
        "analysis of the word assistantfinal shows nothing",
    ],
)
def test_talk_about_reasoning_stays(text):
    assert visible_reply(text) == text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"Saving.\n<tool_call>\n{CALL}\n</tool_call>\nDone.", "Saving.\n\nDone."),
        ("<tool_call>\n<function=memory_write>\n<parameter=content>A</parameter>\n</function>\n</tool_call>", ""),
        (f"Saving.[TOOL_CALLS][{CALL}]", "Saving."),
        (CALL, ""),
        ('<|channel|>commentary to=functions.memory_write <|message|>{"content": "A"}<|call|>', ""),
        (f"Like so:\n```\n<tool_call>\n{CALL}\n</tool_call>\n```", None),
        ('<tool_call>{"name": "weather"}</tool_call> and not memory_write', None),
    ],
)
def test_a_memory_call_written_as_text_is_taken_out(text, left):
    assert without_calls(text, ["memory_write"]) == (text if left is None else left)


def test_of_tools_written_as_xml_only_what_they_say_aloud_is_the_reply():
    text = (
        "<thinking>\nHm.\n</thinking>\nI will look.\n<read_file>\n<path>a</path>\n</read_file>\n"
        f"<attempt_completion>\n<result>\n{ANSWER}\n</result>\n</attempt_completion>"
    )
    assert without_client_tools(text, built_in().by_name["cline"]) == f"I will look.\n\n{ANSWER}"
    assert without_client_tools(text, built_in().by_name["unknown"]) == text
