"""Finds the sentences that the person says in their own voice. Only these carry cues.

Quotations, code, questions, make-believe and other people's words are left out. Where a paste may have begun,
reading stops: losing a rule is a cheaper error than taking a stranger's for the person's.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gateway.recall.text import cues

READ_CHARS = 2000  # of a message; further in, it is a paste
SHORT_QUOTATION = 24  # characters: a word or a name, and no sentence

_QUOTATION = re.compile(
    r'"[^"]*"?|“[^”]*”?|„[^”“]*[”“]?|「[^」]*」?|«[^»]*»?|`[^`\n]+`|(?<!\w)\'(?:[^\'\n]|\'(?=\w))+\'(?!\w)'
)
_FENCE = re.compile(r"```|^\s*(?:>|---|===|<[a-z_-]+>)", re.MULTILINE)
_DIALOGUE = re.compile(
    r"^([^\W\d][\w .']{0,20})[:：].*\n+(?!\1)[^\W\d][\w .']{0,20}[:：](?s:.*?)\n\1[:：]", re.MULTILINE
)
_COLON = re.compile(r"(?<!\d):(?!\S)|：")
_CLAUSE = re.compile(r"(?:[^,，;； ]| (?![\u4e00-\u9fff])|(?<![\u4e00-\u9fff]) )+[,，;； ]*")
_OWN_LEAD_INS = (
    "remember",
    "rule",
    "off_record",
    "change",
    "dissent",
)  # what follows their colon is still the person's


class Sentence(NamedTuple):
    start: int  # in the message, without any question at either end
    end: int
    plain: str  # for the cues, without what is not the person's own


def own_sentences(words: str) -> list[Sentence]:
    if cues.has("pasted_above", cues.plain(words[-200:])):
        return []
    text = words[:READ_CHARS]
    for pasted in (_FENCE, _DIALOGUE):
        if begins := pasted.search(text):
            text = text[: begins.start()]
    text = _QUOTATION.sub(lambda quoted: "_" * len(quoted[0]), text)
    found = []
    for start, end in cues.sentence_spans(text):
        if len(words) > end == READ_CHARS:  # it is cut short
            break
        plain = cues.plain(text[start:end])
        if cues.has("make_believe", plain) or (cues.has("paste", plain) and not _is_a_rule_about_pastes(plain)):
            break
        colon = _COLON.search(text, start, end)
        is_paste = colon and not _leads_to_own_words(text[start : colon.start()], text[colon.end() :])
        if clauses := list(_own_clauses(text, start, colon.start() if colon and is_paste else end)):
            joined = cues.plain("".join(text[a:b] for a, b in clauses)).strip()
            found.append(Sentence(clauses[0][0], clauses[-1][1], joined))
        if is_paste:
            break
    return found


def is_all_own(words: str) -> bool:
    """Whether a message holds no paste, no make-believe and nobody else's words."""
    plain = cues.plain(words)
    has_long_quotation = any(len(quoted[0]) > SHORT_QUOTATION for quoted in _QUOTATION.finditer(words))
    if has_long_quotation or _FENCE.search(words) or "\n" in words.strip():
        return False
    return not any(cues.has(cue, plain) for cue in ("paste", "pasted_above", "make_believe", "other_speaker"))


def _is_a_rule_about_pastes(plain: str) -> bool:
    """Whether a rule comes first, as in "from now on, translate into British English"."""
    rule, paste = cues.find("rule", plain), cues.find("paste", plain)
    return bool(rule and paste and rule.start() < paste.start())


def _leads_to_own_words(before: str, after: str) -> bool:
    plain = cues.plain(before).strip() + ":"
    if cues.has("other_speaker", plain):
        return False
    # A label of a word or two, such as "also:" or "one thing:", brings in no paste unless a new line follows.
    is_label = len(plain) <= 14 and not after.lstrip(" ").startswith("\n")
    return is_label or any(cues.has(cue, plain) for cue in _OWN_LEAD_INS)


def _own_clauses(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield a sentence's clauses up to another speaker's words, without those that ask."""
    is_asking = False
    for clause in _CLAUSE.finditer(text, start, end):
        plain = cues.plain(clause[0]).strip(" ,，")
        if cues.has("other_speaker", plain):
            return
        has_mark = plain.endswith(("?", "？")) and not plain.endswith(("??", "？？", "!?"))
        # A question that has begun runs to its mark. Without one, nothing shows that it goes past its clause.
        is_asking = has_mark or cues.has("question", plain) or (is_asking and cues.asks(text[start:end]))
        if not is_asking or cues.has("polite_request", plain):
            yield clause.span()
