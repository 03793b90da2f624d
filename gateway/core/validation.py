"""Small pieces shared by the pydantic models at every edge."""

from typing import Annotated

from pydantic import BeforeValidator, ValidationError

from gateway.core.records import Scope

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
OneScope = Annotated[Scope | None, AnyCase]
AnyScope = Annotated[Scope | None, BeforeValidator(lambda value: None if value == "all" else value), AnyCase]


def describe(error: ValidationError) -> str:
    """Return each problem with its place, without the values, since one may be a secret."""
    problems = []
    for each in error.errors():
        place = ".".join(map(str, each["loc"]))
        message = "unknown key" if each["type"] in ("extra_forbidden", "unexpected_keyword_argument") else each["msg"]
        message = message.removeprefix("Value error, ")
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)
