"""The provider's rounds, and how they are joined into the one reply that the client sees."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects.sse import BrokenReply, Event


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Round:
    """One whole answer of the provider."""

    items: list[Json]  # as they go back into the history
    calls: list[Call]  # the client's and ours, in order
    usage: Usage
    reported: Json = field(default_factory=dict)  # the usage in the provider's own form
    is_cut_short: bool = False  # by a limit, a filter or a refusal, so its calls must not run
    id: str = ""
    own: bool = False  # the gateway spoke it


class Reply(ABC):
    """Joins the provider's rounds into the one reply that the client sees, without the `hidden` calls.

    A round comes as events through `feed`, or whole through `take`; `end_round` closes it. The events
    that end the reply wait in `closing`, so that the turn can be stored first.
    """

    # The usage that adds up over rounds. The input is the last round's, since agents read their context's size from it.
    summed: ClassVar[tuple[str, ...]]

    def __init__(self, hidden: frozenset[str]) -> None:
        self.hidden = hidden
        self.rounds: list[Round] = []
        self.client_call_ids: list[str] = []
        self.has_hidden_call = False  # from the moment that one begins
        self.failed = False  # the provider sent an error event, which has been relayed
        self.own_round = False  # the gateway is speaking, so its id and usage do not count
        self.is_over = False  # the current round has come whole
        self._texts: list[list[str]] = [[]]
        self._start_round()

    @property
    def text(self) -> str:
        """All that the client has been shown."""
        return "\n\n".join(filter(None, map("".join, self._texts)))

    @property
    def round_texts(self) -> list[str]:
        return ["".join(pieces) for pieces in self._texts]

    def end_round(self) -> Round:
        """Close the current round and return it, or raise BrokenReply if it is not whole."""
        if not self.is_over:
            raise BrokenReply("its stream ended before the reply was finished")
        round = replace(self._end_round(), own=True) if self.own_round else self._end_round()
        self.is_over = False
        self.rounds.append(round)
        self._texts.append([])
        self._start_round()
        return round

    def is_hidden(self, call: Call) -> bool:
        return call.id not in self.client_call_ids

    @property
    def untouched(self) -> bool:
        """Whether the provider's own bytes can stand."""
        return len(self.rounds) == 1 and not self.has_hidden_call

    @property
    def output_tokens(self) -> int:
        return sum(round.usage.output for round in self.rounds)

    def next_request(self, body: Json) -> Json:
        """Return the next round's request, with what it must carry over from the rounds so far."""
        return body

    def failure(self, error: Json) -> bytes:
        """Return the events that must follow the error event for this error body."""
        return b""

    def _add_text(self, text: str) -> str:
        """Record a piece of text, and return it as the client gets it: a later round starts a new paragraph."""
        starts_paragraph = text and not any(self._texts[-1]) and any(map(any, self._texts[:-1]))
        self._texts[-1].append(text)
        return f"\n\n{text}" if starts_paragraph else text

    def _summed_usage(self) -> Json:
        reports = [round.reported for round in self.rounds if round.reported and not round.own]
        keys = [key for key in self.summed if any(key in each for each in reports)]
        return {**reports[-1], **{key: _total([each.get(key) for each in reports]) for key in keys}} if reports else {}

    @abstractmethod
    def feed(self, event: Event) -> bytes:
        """Take in one event, and return the bytes to relay now."""

    @abstractmethod
    def take(self, response: Json) -> None:
        """Take in a round that came whole."""

    @abstractmethod
    def keep_alive(self) -> bytes:
        """Return an event that says nothing. A comment will not do: some clients fail on one, or do not count it."""

    @abstractmethod
    def closing(self) -> bytes:
        """Return the events that end the client's stream."""

    @abstractmethod
    def merged(self) -> Json:
        """Return the rounds that came whole as one response."""

    @abstractmethod
    def _start_round(self) -> None: ...

    @abstractmethod
    def _end_round(self) -> Round: ...


def _total(values: Sequence[Any]) -> Any:
    """Add up numbers, or objects of numbers key by key. Of anything else, return the last."""
    if groups := [each for each in values if isinstance(each, dict)]:
        return {key: _total([each.get(key) for each in groups]) for group in groups for key in group}
    numbers = [each for each in values if type(each) in (int, float)]
    return sum(numbers) if numbers else values[-1]
