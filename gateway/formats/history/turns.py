"""Makes turns of a transcript, under the rules that a live request meets: the policy, the splitter, and privacy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from gateway.core.errors import BadInput
from gateway.core.policy import decide
from gateway.core.records import Provenance, Turn
from gateway.core.repositories import repository_at
from gateway.core.times import parse_moment
from gateway.dialects.reply_text import visible_reply
from gateway.dialects.words import splitter
from gateway.formats.history.transcript import STEP, Entry, Transcript
from gateway.formats.intake import Intake
from gateway.memory import workspaces
from gateway.memory.archive import linked
from gateway.memory.imports.repeats import Repeats
from gateway.memory.pauses import COMMAND, pause_command
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.privacy import read_privacy, without_repeats


@dataclass(slots=True)
class _Exchange:
    first: Entry
    time: float
    words: str = ""
    replies: list[str] = field(default_factory=list)
    reply_time: float | None = None


class Places:
    """Decides whether a conversation may be stored, and in which workspace."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._roots: dict[str, str] = {}

    def refusal(self, transcript: Transcript, folder: str = "") -> str:
        """Return what kind of conversation this is, if the policy keeps it out."""
        policy = self._intake.policy()
        if policy.problem:
            raise BadInput(f"Nothing more was imported, because the exclusions cannot be read: {policy.problem}")
        folders = (folder, transcript.folder, self._root(transcript.folder), self.workspace(transcript))
        decision = decide(policy, transcript.sessions or ("import",), folders, granted=True)
        if transcript.agent and policy.exclude_workspaces and not any(folders):
            return "conversations that name no folder, and so may be in an excluded one"
        return "" if decision.on and not decision.read_only else "conversations of excluded sessions or workspaces"

    def workspace(self, transcript: Transcript) -> str:
        name = self._root(transcript.folder) or self._intake.workspace or ""
        return workspaces.resolve(self._intake.owner, "", name)

    def learn(self, folder: str) -> None:
        """Register the repository around a folder, so that a request from any of its folders finds these turns."""
        if not self._intake.dry_run and Path(folder).is_absolute() and (repository := repository_at(Path(folder))):
            workspaces.register_repository(self._intake.owner, repository, Path(folder))

    def _root(self, folder: str) -> str:
        """Return the repository around a folder, unless the folder is in a known project already."""
        if folder not in self._roots:
            projects = workspaces.projects_of(self._intake.owner)
            is_new = Path(folder).is_absolute() and projects.workspace("", folder) not in projects.roots
            repository = repository_at(Path(folder)) if is_new and Path(folder).is_dir() else None
            self._roots[folder] = str(repository.root) if repository else folder
        return self._roots[folder]


def import_transcripts(intake: Intake, transcripts: Iterable[Transcript]) -> None:
    intake.add_turns(_all_turns(intake, transcripts))


def has_text(transcript: Transcript) -> bool:
    return any(part.strip() for entry in transcript.entries for part in entry.parts)


def _all_turns(intake: Intake, transcripts: Iterable[Transcript]) -> Iterator[Turn]:
    places, repeats, learned = Places(intake), Repeats(intake.owner), {""}
    for transcript in filter(has_text, transcripts):
        if refusal := places.refusal(transcript):
            intake.leave_out(refusal)
            continue
        if transcript.folder not in learned:
            learned.add(transcript.folder)
            places.learn(transcript.folder)
        try:
            exchanges = _exchanges(intake, transcript)
        except ValueError as error:
            intake.skip(transcript.id, error)
            continue
        kept_out = {each for each in {each.first.folder for each in exchanges} if places.refusal(transcript, each)}
        before = None
        for turn in _turns(intake, transcript, exchanges, places.workspace(transcript)):
            if turn.provenance.folder in kept_out:
                intake.leave_out("turns in excluded folders")
                continue
            id = repeats.stored_id(turn)
            before = linked(replace(turn, id=id, silenced_by=(id,) * bool(turn.silenced_by)), before)
            yield before


def _exchanges(intake: Intake, transcript: Transcript) -> list[_Exchange]:
    """Pair the person's words with all that was answered until they spoke again."""
    exchanges: list[_Exchange] = []
    given = transcript.time or next((entry.time for entry in transcript.entries if entry.time), None)
    is_aside = False  # the agent asked the model something for itself
    for entry in transcript.entries:
        if (given := entry.time or given) is None:
            raise ValueError("it has no time")
        time = parse_moment(given, intake.zone)
        if exchanges:
            time = max(time, exchanges[-1].time + STEP)
        if entry.role == "user":
            words, is_aside = _words(transcript.client, entry)
            if words.strip() and not is_aside:
                exchanges.append(_Exchange(entry, time, words))
        elif not is_aside and (reply := visible_reply("".join(entry.parts))).strip():
            exchanges = exchanges or [_Exchange(entry, time)]
            exchanges[-1].replies.append(reply)
            exchanges[-1].reply_time = time
    return exchanges


def _words(client: str, entry: Entry) -> tuple[str, bool]:
    """Return the person's share of a user message, and whether it is the agent's own request."""
    if not client:
        return "\n".join(entry.parts), False
    marks = splitter(client)
    message = marks.split(entry.parts)
    return message.words, message.staged or any(map(marks.is_side_text, entry.parts))


def _turns(intake: Intake, transcript: Transcript, exchanges: list[_Exchange], workspace: str) -> list[Turn]:
    """Build the turns, without what the person kept private, and mute those that they asked to have forgotten."""
    turns: list[Turn] = []
    private: list[str] = []
    is_paused = follows_a_turn = False
    for number, exchange in enumerate(exchanges):
        if COMMAND.fullmatch(exchange.words):
            is_paused = is_paused if (wanted := pause_command(exchange.words)) is None else wanted
            continue
        privacy = read_privacy(exchange.words)
        private += [exchange.words] if is_paused else privacy.private
        if privacy.forget is not None and (privacy.forget or follows_a_turn):
            _mute(turns, privacy.forget)
        if not (follows_a_turn := not (is_paused or (privacy.private and not privacy.public))):
            intake.leave_out("turns that you kept off the record")
            continue
        entry, reply = exchange.first, without_repeats("\n\n".join(exchange.replies), private, privacy.public)
        place = entry.id or f"{transcript.id} {number} {exchange.time:.3f}"
        turns.append(
            Turn(
                id=intake.id_for("t", "history", place, *(entry.parts if entry.role == "user" else ())),
                time=exchange.time,
                sessions=transcript.sessions,
                workspace=workspace,
                words=privacy.public,
                reply=reply,
                reply_time=exchange.reply_time,
                read=len(privacy.public) + len(reply),
                unread=False,
                conversation=transcript.id,
                provenance=Provenance(
                    "import",
                    folder=entry.folder or transcript.folder,
                    read_tool_output=bool(transcript.agent),
                    import_id=intake.id,
                ),
            )
        )
    return turns


def _mute(turns: list[Turn], subject: tuple[Word, ...]) -> None:
    """Mute the turns that hold a subject or, if none does, the last."""
    terms = {word.term for word in subject}
    about = [
        at for at, turn in enumerate(turns) if terms and terms <= {each.term for each in content_words(turn.words)}
    ]
    for at in about or range(len(turns))[-1:]:
        turns[at] = replace(turns[at], silenced_by=(turns[at].id,))
