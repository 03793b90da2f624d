from gateway.dialects.conversation import read_conversation
from gateway.dialects.registry import CHAT


def test_fingerprints_never_change_since_stored_replay_records_are_found_by_them():
    parts = [{"type": "text", "text": text} for text in ("Hello, 世界", "and more")]
    reply = {"role": "assistant", "content": "<think>hm</think>Hi there", "tool_calls": [{"id": "c1"}, {"id": "c2"}]}
    body = {"messages": [{"role": "user", "content": parts}, reply]}
    for _ in ("worked out", "remembered"):
        digests = [step.digest.hex()[:16] for step in read_conversation(CHAT, body, {}).steps]
        assert digests == ["20139e8511544950", "dc9ee5e643b38b6a", "9e3ac162eea82634"]


def test_a_nudge_makes_the_last_reply_the_start_of_the_next():
    messages = [{"role": "user", "content": "Who has it?"}, {"role": "assistant", "content": "The care"}]
    nudge = {"role": "system", "content": "[Continue your last message without repeating its original content.]"}
    assert read_conversation(CHAT, {"messages": [*messages, nudge]}, {}).prefill == "The care"
    assert read_conversation(CHAT, {"messages": [*messages, {**nudge, "content": "Be brief."}]}, {}).prefill == ""
