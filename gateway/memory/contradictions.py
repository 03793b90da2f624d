"""Finds what a new memory may contradict: a statement on the same subject that says something else."""

from gateway.core.records import Memory, View
from gateway.memory import lookup
from gateway.memory.owner_memory import OwnerMemory
from gateway.recall.text import cues
from gateway.recall.text.speech import own_sentences
from gateway.recall.text.terms import content_terms

SEARCHED = 10
MOST_FOUND = 3


def of(owner: OwnerMemory, memory: Memory, view: View) -> list[tuple[str, str]]:
    """Return ids, each with the memory's content or the person's sentence. It is a guess, by words alone."""
    found: dict[str, str] = {}
    for item in lookup.search(owner, memory.content, view, limit=SEARCHED, skip={memory.id}):
        record = item.record
        if isinstance(record, Memory):
            said = [record.content]
        else:
            said = [record.words[each.start : each.end] for each in own_sentences(record.words)]
        if rival := next((each for each in said if _differs(each, memory.content)), None):
            found.setdefault(record.id, rival)
    return list(found.items())[:MOST_FOUND]


def _differs(old: str, new: str) -> bool:
    old_terms, new_terms = content_terms(old).keys(), content_terms(new).keys()
    shared, most = len(old_terms & new_terms), max(len(old_terms), len(new_terms))
    # Half will do only between two that open alike, as "live in Lisbon" and "live in Berlin" do.
    if not shared or 2 * shared + (next(iter(old_terms)) == next(iter(new_terms))) <= most:
        return False
    is_denied = cues.has("denial", cues.plain(old)) != cues.has("denial", cues.plain(new))
    return is_denied or bool(old_terms - new_terms and new_terms - old_terms)
