"""Reads files as people save them: with a BOM, blank lines, and keys in any letter case."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from gateway.core import jsonio
from gateway.core.validation import describe

Model = TypeVar("Model", bound=BaseModel)


def text_of(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, with or without a BOM."""
    try:
        return data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        earlier_lines = data.count(b"\n", 0, error.start)
        place = f"line {earlier_lines + 1}" if earlier_lines else "it"
        raise ValueError(f"{place} is not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path) -> str:
    """Read a small text file, replacing bytes that are not UTF-8."""
    return text_of(path.read_bytes(), "replace")


def numbered(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not blank, with their numbers in the file."""
    for number, line in enumerate(lines, start=1):
        if text := line.removeprefix(b"\xef\xbb\xbf").strip():
            yield number, text


def json_of(data: bytes) -> Any:
    """Parse JSON, or raise ValueError with a reason that quotes none of the data."""
    text = text_of(data)
    try:
        value = jsonio.loads(text)
        jsonio.check_depth([[[value]]])  # leaves room for the record that will hold it
    except jsonio.TooDeep:
        raise ValueError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({str(error).replace('line 1 column', 'column')})") from None
    return value


def validated(model: type[Model], value: Any) -> Model:
    """Check an object against a model, with its keys in any letter case, or raise ValueError."""
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    names = {(field.alias or name).lower(): field.alias or name for name, field in model.model_fields.items()}
    try:
        return model.model_validate({names.get(key.strip().lower(), key): each for key, each in value.items()})
    except ValidationError as error:
        raise ValueError(describe(error)) from None
