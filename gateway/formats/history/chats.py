"""The exports of chat services: a JSON array of conversations."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from gateway.core.validation import describe
from gateway.formats.history import chatgpt, claude_chats, open_webui
from gateway.formats.history.transcript import Transcript, Values
from gateway.formats.history.turns import has_text, import_transcripts
from gateway.formats.intake import Intake

READERS: dict[str, Callable[[Intake, Any], Transcript | None]] = {
    "ChatGPT": chatgpt.read,
    "Claude": claude_chats.read,
    "Open WebUI": open_webui.read,
}


def import_conversations(intake: Intake, service: str, values: Values) -> None:
    intake.found(service)
    import_transcripts(intake, _transcripts(intake, service, values))
    intake.note("Attachments, images, reasoning and tool calls were left out.")


def _transcripts(intake: Intake, service: str, values: Values) -> Iterator[Transcript]:
    for number, (_, value) in enumerate(values, start=1):
        try:
            transcript = READERS[service](intake, value)
        except ValidationError as error:
            intake.skip(f"conversation {number}", describe(error))
            continue
        if transcript and has_text(transcript):
            yield transcript
        elif transcript:
            intake.skip(f"conversation {number}", "it has no text")
