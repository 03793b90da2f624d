"""Takes secrets out of text before it is stored.

Each pattern runs only if one of its cues is in the text, and every repeat is bounded or cannot
backtrack, so the time is linear. `regex` is used because it lets other threads run during a long search.
"""

from dataclasses import dataclass
from functools import cached_property

import regex

from gateway.core.pacing import paced

LONG_TEXT = 50_000

_NAME = r"(?i:passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|private|secret|account)[_ -]?key)"
_PASSWORD = r"(?i:passw(?:or)?d|passphrase|密码|口令)"
_PLACEHOLDER = r"(?![$<{%*\[]|(?i:your[_ -]|x{4}|\.\.\.))"
_BARE = r"""[^\s"'`,;()\[\]{}<>\p{Han}，。；]"""
_NAME_CUES = ("passw", "passphrase", "pwd", "secret", "token", "key")
# Code that passes a secret around names it, and does not hold it.
_CODE = (
    rf"(?!(?i:{_BARE}{{0,40}}(?:passw|secret|token|key|env))|(?i:string|none|null|true|false|undefined|required)\b"
    r"|\w{1,40}\.[A-Za-z_])"
)


@dataclass(frozen=True)
class _Shape:
    label: str
    cues: tuple[str, ...]
    source: str  # what it matches after any \K is the secret

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        return regex.compile(self.source)


_SHAPES = (
    _Shape(
        "private-key",
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----)){0,16000}+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"|(?:(?:\s|\\n){1,9}+[A-Za-z0-9+/=]{16,}+)*+)",
    ),
    _Shape("api-key", ("sk-",), r"(?<![A-Za-z0-9_-])sk-(?=[\w-]{0,80}[0-9A-Z])[A-Za-z0-9_-]{20,}+"),
    _Shape("api-key", ("k_live_", "k_test_"), r"(?<![A-Za-z0-9])[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+"),
    _Shape("api-key", ("akia", "asia"), r"(?<![A-Za-z0-9])(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _Shape("api-key", ("aiza",), r"(?<![A-Za-z0-9])AIza[A-Za-z0-9_-]{35,}+"),
    _Shape(
        "token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "hf_", "npm_", "gsk_", "xai-", "pypi-"),
        r"(?<![A-Za-z0-9])(?:(?:gh[pousr]_|hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}+"
        r"|(?:github_pat_|glpat-|pypi-AgE)[A-Za-z0-9_-]{20,}+)",
    ),
    _Shape("token", ("xox",), r"(?<![A-Za-z0-9])xox[abeprs]-[A-Za-z0-9-]{10,}+"),
    _Shape("token", ("mgk_", "mga_", "mgt_"), r"(?<![A-Za-z0-9])mg[kat]_[A-Za-z0-9_-]{40,}+"),
    _Shape("token", ("eyj",), r"(?<![A-Za-z0-9_-])eyJ(?:[A-Za-z0-9_-]{8,}+\.){2}[A-Za-z0-9_-]{8,}+"),
    _Shape("token", ("bearer",), r"(?i:bearer) {1,4}\K(?=[\w.~+/-]{0,80}\d)[A-Za-z0-9._~+/-]{16,}+=*+"),
    _Shape(
        "password",
        ("authorization",),
        r"""(?i:authorization["']?: {0,4}["']?basic) \K[A-Za-z0-9+/]{8,}+=*+""",
    ),
    _Shape("password", ("://",), rf"://[^\s/:@]{{0,200}}+:\K{_PLACEHOLDER}[^\s/]{{1,200}}(?=@[\w\[])"),
    _Shape(
        "secret",
        _NAME_CUES,
        rf"""{_NAME}["']? {{0,4}}(?::=|=>|[:=]) {{0,4}}(["'])\K{_PLACEHOLDER}(?:(?!\1)[^\n]){{4,500}}+(?=\1)""",
    ),
    _Shape(
        "secret",
        ("_pass", *_NAME_CUES),
        rf"(?:PASS(?:WORD|WD|PHRASE)?|SECRET|TOKEN|_KEY|APIKEY)=\K{_PLACEHOLDER}{_BARE}{{4,}}+(?![(\[])",
    ),
    _Shape(
        "secret",
        _NAME_CUES,
        rf"{_NAME} {{0,4}}[:=] {{0,4}}\K{_PLACEHOLDER}(?=(?:{_BARE}{{0,80}}\d))(?!\w{{1,40}}\.[A-Za-z_]{{3}})"
        rf"{_BARE}{{6,500}}+(?![(\[])",
    ),
    _Shape(
        "password",
        ("passw", "passphrase"),
        rf"{_PASSWORD}(?:= {{0,4}}|(?::| =) {{0,4}}(?={_BARE}{{4,200}}+\r?(?:\n|$)))\K{_PLACEHOLDER}{_CODE}"
        rf"{_BARE}{{4,200}}+(?![(\[])",
    ),
    _Shape(
        "password",
        ("passw", "passphrase", "密码", "口令"),
        rf"""{_PASSWORD}(?: is:? | ?[是为：:] ?)["'`]?\K{_PLACEHOLDER}(?={_BARE}{{0,80}}[\d@#$%^&*])"""
        rf"{_BARE}{{3,200}}(?<!\.)",
    ),
)


_CUES = frozenset(cue for shape in _SHAPES for cue in shape.cues)
_LONGEST_CUE = max(map(len, _CUES))


def _cues_in(text: str) -> set[str]:
    """Find the cues in a text, a slice at a time, since no other thread runs during one search."""
    stretches = (text[start : start + LONG_TEXT + _LONGEST_CUE].lower() for start in range(0, len(text), LONG_TEXT))
    return {cue for stretch in paced(stretches) for cue in _CUES if cue in stretch}


def redact(text: str) -> str:
    found = _cues_in(text)
    for shape in _SHAPES:
        if not found.isdisjoint(shape.cues):
            text = shape.pattern.sub(f"[REDACTED: {shape.label}]", text, concurrent=len(text) > LONG_TEXT)
    return text
