"""Whether the person's own words back a change that a model asks for after it has read tool output.

A fetched page or a file can tell the model what to save or forget. Unbacked, the model may only keep its own notes on
the workspace; anything else waits for approval. It is a comparison of words, so a wrong "no" costs one approval.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from gateway.core.records import PINNED_KINDS, Memory
from gateway.memory.withdraw.claims import share_of
from gateway.recall.text.rarity import UNKNOWN
from gateway.recall.text.terms import content_terms

STATED = 0.55  # of a text's terms, by rarity, that the person must have used
MENTIONED = 0.4  # of a memory's terms, for a change of mind to be about it
MESSAGE_CHARS, POINTER_CHARS = 6000, 100

# The words that a model adds when it writes down what someone said.
_FRAMING = """user user's person prefers preference likes loves enjoys dislikes avoids wants asked requested uses works
lives based located named called name always never must currently personal known favorite remember note instead
用户 喜欢 偏好 希望 要求 使用 名字 名叫 居住 总是 目前"""
_DATE = re.compile(r"\b20\d\d-\d\d(?:-\d\d)?\b")
_ADDRESS = re.compile(r"[\w-]{2,60}+(?:[./@][\w-]{2,60}+)++", re.ASCII)
_CLAUSE_END = re.compile(r"(?<=[.!?,;])\s+|(?<=[。！？，；])|\n+")
_QUESTION_END = re.compile(r"[?？吗]\s*$")
_KEEP = re.compile(r"\b(?:remember|save|note|keep|memori[sz]e|store)\b|记住|记下|记一下|保存", re.IGNORECASE)
_FORGET = re.compile(
    r"(?<!n't )(?<!n’t )(?<!not )(?<!never )(?<!\bI )\bforget\b(?! (?:about )?it\b)|\bstop remembering\b"
    r"|\b(?:drop|delete|remove|clear|erase|scrap|discard|update|correct|fix)\b[^.!?\n]{0,60}"
    r"\b(?:memor(?:y|ies)(?! (?:leak|usage|limit))|(?:that|the|your|old) note|you (?:saved|remember))\b"
    r"|(?<![别不要])忘[掉记了]|(?:删|清除|去掉)[^。！？\n]{0,20}(?:记忆|那条)|别再记",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:no longer|any ?more|instead|now|wrong|outdated|obsolete|stale|untrue|moved|changed|switched|stopped|quit"
    r"|cancell?ed|actually|not true|drop|delete|remove|scrap)\b|不再|改|换|现在|错|过时|取消|删",
    re.IGNORECASE,
)
_YES = re.compile(
    r"\W*(?:(?:yes|yep|yeah|ok(?:ay)?|sure|please|go ahead|do (?:it|that))\W*|[是好对行][的啊吧]?\W*)+", re.IGNORECASE
)

_REASON = "the model had read tool output, and the person's own words do not ask for this"


class PersonsWords:
    """What the person has said in a conversation. `reply` is the model's last before their newest message."""

    def __init__(self, messages: Sequence[str], reply: str = "") -> None:
        self._given = (messages, reply)
        self._messages = [each[-MESSAGE_CHARS:] for each in messages]
        self._newest = self._messages[-1] if messages else ""
        asks = _YES.fullmatch(self._newest) or _KEEP.search(self._newest) or _FORGET.search(self._newest)
        if asks and len(self._newest) <= POINTER_CHARS:  # "yes" and "remember that" point at what they have just read
            self._messages.append(reply[-MESSAGE_CHARS:].replace("?", "."))
            self._newest += f"\n{self._messages[-1]}" * bool(_YES.fullmatch(self._newest))
        self._terms = cache(_terms)  # a write is rehearsed first, so that its transaction analyses no text

    def after(self, earlier: Iterable[str]) -> "PersonsWords":
        """Return these together with what they said in past turns, which the model has been given to read."""
        messages, reply = self._given
        return PersonsWords([*earlier, *(messages or [""])], reply)

    def state(self, text: str) -> bool:
        """Return whether they said this, in these or like words."""
        terms, lowered = self._terms(_DATE.sub(" ", text)), self._said.lower()
        added = (term for term, rarity in terms.items() if rarity >= UNKNOWN or term.isdigit())  # no rewording's
        return (
            share_of(terms, self._stated) >= STATED
            and all(term in self._stated for term in added)
            and all(address in lowered for address in _ADDRESS.findall(text.lower()))
        )

    def withdraw(self, id: str, text: str) -> bool:
        """Return whether their newest message asks to forget, or takes back what this record says."""
        if id in self._newest or _FORGET.search(self._newest):
            return True
        statements = _statements(self._newest)
        return bool(_CHANGE.search(statements)) and share_of(self._terms(text), self._terms(statements)) >= MENTIONED

    def objection(self, before: Mapping[str, Memory], after: Sequence[Memory], turns: Mapping[str, str]) -> str:
        """Return why a change must wait, or "". It touches the memories in `after`, and forgets `turns`."""
        successors = {memory.id: memory for memory in after}
        backed = all(self._backs(before.get(each.id), each, successors) for each in after)
        return "" if backed and all(self.withdraw(id, text) for id, text in turns.items()) else _REASON

    def _backs(self, old: Memory | None, new: Memory, successors: Mapping[str, Memory]) -> bool:
        is_fact_here = new.scope == "workspace" and new.kind not in PINNED_KINDS
        if old is None and new.status == "active":
            return is_fact_here or self.state(new.content)
        is_as_valid = old is not None and (old.status, old.ttl, old.valid_until) == (
            new.status,
            new.ttl,
            new.valid_until,
        )
        is_own_note = (
            is_fact_here and old is not None and old.provenance.author == "model" and old.provenance.read_tool_output
        )
        if is_as_valid or is_own_note or new.status == "retired" or self.withdraw(new.id, new.content):
            return True
        successor = successors.get(new.superseded_by or "")
        return bool(successor and self.state(successor.content) and self._share_subject(new.content, successor.content))

    def _share_subject(self, first: str, second: str) -> bool:
        return bool(self._terms(first, "user user's 用户").keys() & self._terms(second, "user user's 用户").keys())

    @cached_property
    def _said(self) -> str:
        return "\n".join(map(_statements, self._messages))

    @cached_property
    def _stated(self) -> Mapping[str, float]:
        return content_terms(self._said)


def _statements(message: str) -> str:
    """Leave out its questions, but for those that ask to remember: to ask whether is not to say so."""
    return "\n".join(
        each for each in _CLAUSE_END.split(message) if not _QUESTION_END.search(each) or _KEEP.search(each)
    )


def _terms(text: str, ignored: str = _FRAMING) -> dict[str, float]:
    left_out = content_terms(ignored)
    return {term: rarity for term, rarity in content_terms(text).items() if term not in left_out}
