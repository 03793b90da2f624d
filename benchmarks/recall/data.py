"""Reads the data sets. Each line of a file is one store with its questions."""

import json
import lzma
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

USER_NAMES = ("user", "用户")
ASSISTANT_NAMES = ("assistant", "AI")
UNDATED = "2024-01-01T00:00:00"

Message = dict[str, str]  # a line of the message import format


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[tuple[str, str]]  # the session and text of each message that answers it
    category: str
    needed: tuple[str, ...] = ()  # texts, one of which must be in the block word for word


@dataclass(frozen=True)
class Corpus:
    messages: list[Message]
    questions: list[Question]


@dataclass(frozen=True)
class Answer:
    messages: frozenset[tuple[str, str]]  # that it quotes
    text: str
    has_related: bool

    def answers(self, question: Question) -> bool:
        if question.needed:
            return any(_letters(each) in _letters(self.text) for each in question.needed)
        return bool(self.messages & question.evidence)


def read_set(folder: Path, name: str) -> list[Corpus]:
    with lzma.open(folder / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [_corpus(f"{name}-{number}", line) for number, line in enumerate(lines)]


def read_off_topic(path: Path) -> dict[str, list[str]]:
    """By language."""
    requests: list[str] = json.loads(path.read_text(encoding="utf-8"))
    chinese = [text for text in requests if any("一" <= character <= "鿿" for character in text)]
    return {"en": [text for text in requests if text not in chinese], "zh": chinese}


def pooled(corpora: Iterable[Corpus]) -> Corpus:
    whole = Corpus([], [])
    for corpus in corpora:
        whole.messages.extend(corpus.messages)
        whole.questions.extend(corpus.questions)
    return whole


def _corpus(prefix: str, line: str) -> Corpus:
    store = json.loads(line)
    first_speaker = store["items"][0]["speaker"]
    messages: dict[str, Message] = {}
    for item in store["items"]:
        speaker = item["speaker"]
        is_named = speaker not in USER_NAMES + ASSISTANT_NAMES
        is_user = speaker == first_speaker if is_named else speaker in USER_NAMES
        messages[item["id"]] = {
            "session": f"{prefix}-{item['session']}",
            "time": item["time"] or UNDATED,
            "role": "user" if is_user else "assistant",
            "text": item["text"],
        } | ({"name": speaker} if is_named else {})
    questions = [
        Question(
            question["q"],
            frozenset(identity(messages[id]) for id in question["evidence"] if id in messages),
            str(question["category"]),
            _needed(question, messages),
        )
        for question in store["questions"]
    ]
    return Corpus(list(messages.values()), questions)


def _needed(question: dict[str, Any], messages: dict[str, Message]) -> tuple[str, ...]:
    if question["category"] == "preference":  # PrefEval, whose preferences each have a message to themselves
        return tuple(messages[id]["text"] for id in question["evidence"])
    return tuple(question.get("quote", ()))


def _letters(text: str) -> str:
    return re.sub(r"\W+", " ", text).strip()


def identity(message: Message) -> tuple[str, str]:
    return message["session"], message["text"].strip()
