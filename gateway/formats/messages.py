"""The message format: one JSON object a line, with `session`, `time`, `role` and `text`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictFloat

from gateway.core import jsonio
from gateway.core.reading import validated
from gateway.core.records import PAUSE_SECONDS, Turn
from gateway.core.times import iso_time, parse_moment
from gateway.core.validation import AnyCase
from gateway.formats.history.transcript import STEP, Role
from gateway.formats.intake import Intake
from gateway.memory.archive import linked


@dataclass(frozen=True, slots=True)
class Message:
    session: str
    time: float
    role: Role
    text: str
    name: str = ""
    workspace: str = ""
    turn: str = ""  # the id that our own export gave it


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    session: str
    time: StrictFloat | str
    role: Annotated[Role, AnyCase]
    text: str
    name: str | None = None
    workspace: str | None = None
    turn_id: Annotated[str, Field(pattern=r"^t_[a-z2-7]{12}$")] | None = None


def import_messages(intake: Intake, lines: Iterable[bytes]) -> None:
    """Import lines in the message format, such as those of a file opened as binary."""
    import_values(intake, intake.read_lines(lines))


def import_values(intake: Intake, values: Iterable[tuple[str, object]]) -> None:
    intake.found("messages")
    intake.owner.refresh()
    intake.add_turns(_turns(intake, _read(intake, values)))


def as_messages(turns: Iterable[Turn]) -> Iterator[bytes]:
    for turn in turns:
        sides = (
            ("user", turn.time, turn.words, turn.speaker),
            ("assistant", turn.reply_time or turn.time, turn.reply, turn.reply_speaker),
        )
        for role, time, text, name in sides:
            if text:
                line = {"session": "".join(turn.sessions[-1:]), "time": iso_time(time), "role": role, "text": text}
                optional = {"name": name, "workspace": turn.workspace, "turn_id": turn.id}
                yield jsonio.dumps(line | {key: value for key, value in optional.items() if value}) + b"\n"


def _read(intake: Intake, values: Iterable[tuple[str, object]]) -> Iterator[Message]:
    for place, value in values:
        try:
            line = validated(_Line, value)
            time = parse_moment(line.time, intake.zone)
        except ValueError as error:
            intake.skip(place, error)
            continue
        if not line.text.strip():
            intake.skip(place, "its text is empty")
            continue
        name, workspace = (line.name or "").strip(), (line.workspace or "").strip()
        yield Message(line.session.strip(), time, line.role, line.text, name, workspace, line.turn_id or "")


def _exchanges(messages: Iterable[Message]) -> Iterator[tuple[Message | None, Message | None]]:
    """Pair each user message with the assistant message that follows it in its session. Either may be None."""
    waiting: dict[tuple[str, str], Message] = {}
    for message in messages:
        key = (message.session, message.workspace)
        asked = waiting.pop(key, None)
        if asked and (message.role == "user" or asked.turn != message.turn):
            yield asked, None
            asked = None
        if message.role == "user":
            waiting[key] = message
        else:
            yield asked, message
    yield from ((asked, None) for asked in waiting.values())


def _turns(intake: Intake, messages: Iterable[Message]) -> Iterator[Turn]:
    latest: dict[str, tuple[float, float]] = {}  # of each session: the time given, and the time stored
    previous: dict[tuple[str, str], Turn] = {}  # by session and workspace
    for asked, answer in _exchanges(messages):
        first = asked or answer
        assert first is not None
        given, stored = latest.get(first.session, (-1.0, 0.0))
        time = stored + STEP if first.time == given else first.time
        latest[first.session] = (first.time, time)
        words, reply = asked.text if asked else "", answer.text if answer else ""
        turn = Turn(
            id=first.turn or intake.turn_id(first.session, first.workspace, f"{first.time:.3f}", words, reply),
            time=time,
            sessions=(first.session,) if first.session else (),
            workspace=intake.workspace_for_turns(first.workspace),
            words=words,
            reply=reply,
            speaker=asked.name if asked else "",
            reply_speaker=answer.name if answer else "",
            reply_time=max(answer.time, time) if answer else None,
            read=len(words) + len(reply),
            unread=False,
        )
        place = (first.session, first.workspace)
        before = previous.get(place)
        # A session's name may serve many conversations, so a pause starts a new one.
        if before and abs(time - (before.reply_time or before.time)) > PAUSE_SECONDS:
            before = None
        previous[place] = linked(turn, before)
        yield previous[place]
