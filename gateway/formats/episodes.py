"""The turns of dsh-memory-v2: a Markdown file for each day, and an index of where each episode lies in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel, Field

from gateway.core.reading import text_of, validated
from gateway.core.records import Turn
from gateway.core.times import parse_moment
from gateway.formats.intake import Intake

SESSION = "dsh-memory-v2"  # the plugin does not record sessions
_HEADING = re.compile(r"^## (?:\[(scene:[^\]\n]+)\] )?(\d\d?:\d\d)$\n?", re.MULTILINE)
_USER, _ASSISTANT = re.compile("^你说：", re.MULTILINE), re.compile("^我说：", re.MULTILINE)
_PLACEHOLDERS = ("", "（未抓到）", "（本轮无对话文本）")
_HOST_TEXT = "Current runtime context"
_ALL = 2**53


class _Entry(BaseModel):
    date: str
    start: int = Field(ge=0)
    end: int = Field(ge=0)
    unit: str = Field("utf16", alias="offsetKind")
    id: str = Field("", alias="segmentId")
    confirmed: bool | None = None
    read: int = Field(0, alias="confirmedChars")


class _Progress(BaseModel):
    date: str = ""
    waiting: int = Field(_ALL, alias="轮数")
    cursor: int | None = None
    offset: int = 0


@dataclass(frozen=True, slots=True)
class _Episode:
    text: str
    read: int  # code points of it that were consolidated
    id: str = ""


def import_episodes(intake: Intake, store: Path) -> dict[str, str]:
    """Import the turns, and return their ids by each unambiguous name that a record's source may use."""
    index = _index(intake, store / "日志")
    named: dict[str, list[str]] = defaultdict(list)
    for path in sorted((store / "情景").glob("*.md")):
        try:
            text = text_of(path.read_bytes())
            if text.partition("\n")[0].endswith("\r"):  # converted on its way here, and the index was not
                text = text.replace("\r\n", "\n")
            episodes = _episodes(intake, text, index.get(path.stem, []), _ALL * (not index))
            intake.add_turns(list(_turns(intake, path.stem, episodes, named)))
        except (ValueError, OSError) as error:
            intake.skip(f"情景/{path.name}", error)
    return {name: ids[0] for name, ids in named.items() if len(ids) == 1}


def _index(intake: Intake, logs: Path) -> dict[str, list[_Entry]]:
    """Return the index entries by day, with `read` set from the plugin's record of its progress."""
    try:
        entries = [validated(_Entry, each) for each in intake.read_json(logs / "情景索引.json", list)]
        progress = validated(_Progress, intake.read_json(logs / "巩固状态.json", dict))
    except ValueError as error:
        intake.skip("the index of episodes", f"{error}; the days are split at their headings instead")
        return {}
    cursor = progress.cursor
    if cursor is None:
        cursor = max(0, sum(each.date <= progress.date for each in entries) - progress.waiting)
    by_day = defaultdict(list)
    for at, entry in enumerate(entries):
        if entry.confirmed is None:
            entry.read = _ALL if at < cursor else progress.offset * (at == cursor)
        elif entry.confirmed:
            entry.read = _ALL
        by_day[entry.date].append(entry)
    return by_day


def _episodes(intake: Intake, text: str, entries: list[_Entry], read_if_unlisted: int) -> Iterator[_Episode]:
    """Split a day's text by the index, and what the index does not cover at the headings."""
    encoded = {encoding: text.encode(encoding) for encoding in ("utf-8", "utf-16-le")}

    def position(entry: _Entry, offset: int) -> int:
        encoding, width = ("utf-8", 1) if entry.unit == "utf8" else ("utf-16-le", 2)
        return len(encoded[encoding][: offset * width].decode(encoding, "ignore"))

    def unlisted(gap: str) -> Iterator[_Episode]:
        starts = sorted({0, *(found.start() for found in _HEADING.finditer(gap)), len(gap)})
        return (_Episode(gap[start:end], read_if_unlisted) for start, end in pairwise(starts) if gap[start:end].strip())

    done = 0
    for entry in sorted(entries, key=lambda each: position(each, each.start)):
        start, end = position(entry, entry.start), position(entry, entry.end)
        if start < done or not _HEADING.match(text, start) or not (end == len(text) or text[end - 1] == "\n"):
            intake.note(f"The index does not fit 情景/{entry.date}.md, so part of that day was split at its headings.")
            continue
        yield from unlisted(text[done:start])
        yield _Episode(text[start:end], entry.read, entry.id)
        done = end
    yield from unlisted(text[done:])


def _turns(intake: Intake, day: str, episodes: Iterator[_Episode], named: dict[str, list[str]]) -> Iterator[Turn]:
    in_minute: Counter[str] = Counter()
    clock = "00:00"
    for episode in episodes:
        heading = _HEADING.match(episode.text)
        clock, start = (heading[2].zfill(5), heading.end()) if heading else (clock, 0)
        words, reply = _sides(episode.text[start:])
        if not (words or reply):
            continue
        in_minute[clock] += 1
        id = intake.turn_id(SESSION, day, clock, words, reply)
        for name in {f"{day} {clock}", f"scene:{episode.id}", (heading and heading[1]) or "scene:"} - {"scene:"}:
            named[name].append(id)
        read = sum(map(len, _sides(episode.text[start : max(start, episode.read)])))
        yield Turn(
            id=id,
            time=parse_moment(f"{day} {clock}", intake.zone) + (in_minute[clock] - 1) / 1000,
            sessions=(SESSION,),
            workspace=intake.workspace_for_turns(),
            words=words,
            reply=reply,
            read=read,
            unread=read < len(words) + len(reply),
        )


def _sides(body: str) -> tuple[str, str]:
    """Split an episode into words and reply. A role prefix that may have been pasted stays in the text."""
    said, *answers = _ASSISTANT.split(body)
    lead, *messages = _USER.split(said)
    kept = [each for each in messages if each.strip() not in _PLACEHOLDERS and not each.startswith(_HOST_TEXT)]
    words = (lead if lead.strip() not in _PLACEHOLDERS else "") + "你说：".join(kept)
    return words.rstrip("\n"), "\n\n".join(each.rstrip("\n") for each in answers if each.strip() not in _PLACEHOLDERS)
