"""Standing statements as the person sees them, and the turns that a request to forget is about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gateway.core.errors import NotFound
from gateway.core.lifetimes import is_valid
from gateway.core.records import Kind, Scope, Turn, View
from gateway.memory.cards import put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.changes import Draft
from gateway.recall import standing
from gateway.recall.keywords.index import Standing
from gateway.recall.text.content import Word, rarity_of
from gateway.recall.text.statements import Statement, statements_in
from gateway.recall.text.terms import content_terms, turn_terms
from gateway.store.tables import TURNS

NAMES_A_SUBJECT = 2.3  # the rarity from which a request to forget reaches into other conversations
MOST_FORGOTTEN = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfileEntry:
    id: str
    time: float
    text: str
    kind: str  # a saved memory's, or a statement's
    workspace: str | None  # None where it holds everywhere
    state: Literal["saved", "standing", "held"]  # a held statement has a URL, an address or a pipeline in it

    @property
    def label(self) -> str:
        return f"{self.kind}, {'stands only if you keep it' if self.state == 'held' else self.state}"


def profile(owner: OwnerMemory, view: View, now: float, *, learn: bool) -> list[ProfileEntry]:
    """Return the saved profile and rules, and then the standing statements, in the order in which they get room."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        saved = [each for each in owner.catalog.pinned.values() if view.sees_memory(each) and is_valid(each, now)]
        found: dict[tuple[str, str | None], Standing] = {}
        for each in standing.visible_statements(cache.index, view) if learn else ():
            found.setdefault(_wording(each), each)
    entries = [
        ProfileEntry(
            id=each.id,
            time=each.time,
            text=each.content,
            kind=each.kind,
            workspace=each.workspace if each.scope == "workspace" else None,
            state="saved",
        )
        for each in sorted(saved, key=lambda each: -each.time)
    ]
    return entries + [
        ProfileEntry(
            id=each.id,
            time=each.card.time,
            text=each.statement.text,
            kind=each.statement.kind,
            workspace=None if each.statement.everywhere else each.card.workspace,
            state="held" if each.statement.is_risky else "standing",
        )
        for each in found.values()
    ]


def find(owner: OwnerMemory, view: View, id: str) -> Standing:
    """Return the statement with this id, or with a start of it that no other shares."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        found = [each for each in standing.visible_statements(cache.index, view) if id and each.id.startswith(id)]
    if len(found := [each for each in found if each.id == id] or found) != 1:
        raise NotFound(f"{len(found)} standing statements have an id that starts with {id[:80]!r}; see `profile`.")
    return found[0]


def standing_in(owner: OwnerMemory, turn: str, view: View) -> list[Standing]:
    """Return those of a turn's statements that the view sees."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        return [each for each in standing.visible_statements(cache.index, view) if each.card.id == turn]


def drop(owner: OwnerMemory, view: View, found: Standing) -> None:
    """Stop a statement from standing, however often it was said, and leave its turns in recall."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        same = [each for each in standing.visible_statements(cache.index, view) if _wording(each) == _wording(found)]
    for each in same:
        _drop_one(owner, each)


def _drop_one(owner: OwnerMemory, found: Standing) -> None:
    _change_dropped(owner, found.card.id, lambda dropped: (*dropped, found.statement.start))


def _wording(found: Standing) -> tuple[str, str | None]:
    """Return what the repeats of a statement share: its words, and where it holds."""
    words = " ".join(found.statement.text.casefold().split()).rstrip(".!。！")
    return words, None if found.statement.everywhere else found.card.workspace


def undrop(owner: OwnerMemory, turn: str) -> None:
    """Let the statement of a turn that was dropped last stand again."""
    _change_dropped(owner, turn, lambda dropped: dropped[:-1])


def _change_dropped(owner: OwnerMemory, id: str, edit: Callable[[tuple[int, ...]], tuple[int, ...]]) -> None:
    while turn := owner.turns([id]).get(id):
        changed = replace(turn, dropped=edit(turn.dropped))
        terms = turn_terms(changed)
        with owner.writing() as tx:
            if tx.get(TURNS, turn.id) == turn:  # else its reply has grown meanwhile
                return put_turn(tx, changed, terms=terms)
    return None


def draft_of(text: str) -> Draft:
    """Make a memory of the person's words: a rule as a rule, and what is about them in the user scope."""
    statement = next(iter(statements_in(text)), None)
    if statement is None:
        return Draft(content=text)
    if statement.kind == "preference":
        return Draft(content=text, scope="user")
    kind: Kind | None = "rule" if statement.kind == "rule" else None
    return Draft(content=text, scope="global" if statement.everywhere else None, kind=kind)


def in_place_of(turn: Turn, truth: Draft) -> Draft:
    """Let the correction of a turn open conversations, if it is a rule or a preference, or if it mends one."""
    terms = content_terms(truth.content).keys()
    found = (each for text in (truth.content, turn.words) for each in statements_in(text))
    if (statement := next((each for each in found if terms & content_terms(each.text).keys()), None)) is None:
        return truth
    scope: Scope = "workspace" if turn.workspace and not statement.everywhere else "global"
    return replace(truth, scope=scope, kind="profile" if statement.kind == "preference" else "rule")


def kept_draft(statement: Statement) -> Draft:
    if statement.kind == "preference":
        return Draft(content=statement.text, scope="user")
    return Draft(content=statement.text, scope="global", kind="rule")


def meant_by(owner: OwnerMemory, view: View, subject: Sequence[Word], previous_turn: str | None) -> list[str]:
    """Return the ids that a request to forget is about: those that hold its subject, or else the turn before."""
    if not subject:
        return [previous_turn] if previous_turn else []
    with owner.reading() as reader, owner.searching(reader) as cache:
        index, before = cache.index, cache.cards.get(previous_turn or "")
        text = " ".join(word.typed for word in subject)
        cards = [
            card for id in index.turns_sharing(text, 0.99, words_only=True) if view.sees_turn(card := cache.cards[id])
        ]
        memories = [each.id for each in index.memories_holding(subject) if view.sees_memory(each)]
        is_in_last_turn = previous_turn in index.turns_sharing(text, 0.3)
    own = [card for card in cards if before and card.conversation == before.conversation]
    if rarity_of(subject) >= NAMES_A_SUBJECT and 0 < len(cards) + len(memories) <= MOST_FORGOTTEN:
        return [*(card.id for card in cards), *memories]
    # Everyday words, such as "the job", name only what this conversation has just said, or the one turn that has them.
    if own or len(cards) == 1:
        return [max(own or cards, key=lambda card: card.time).id]
    return [previous_turn] if previous_turn and is_in_last_turn else []
