"""Takes secrets out of text before it is stored.

Each pattern runs only if one of its cues is in the text, and every repeat is bounded or cannot
backtrack, so the time is linear. `regex` is used because it lets other threads run during a long search.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from gateway.core import jsonio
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
_LITERAL = rf"{_PLACEHOLDER}{_CODE}"
# A setting whose name ends in KEY often holds a column's name or a file's path, and one in TOKEN a count.
_NO_SECRET = (
    r"(?<!(?:API|SECRET|ACCESS|PRIVATE|AUTH|MASTER|SIGNING|ENCRYPTION|LICENSE|APP)_KEY=)(?<=_KEY=)"
    rf"(?:[A-Za-z_.:#-]{{1,40}}+\d{{0,2}}+(?!{_BARE})|[~.]?/[a-z_.-]{{2,20}}/)"
    rf"|(?<=(?:MAX|MIN)\w{{0,20}}_TOKEN=)\d{{1,7}}+(?!{_BARE})"
)
# A value on a command line: all that is in its quotes, or one word.
_ARGUMENT = rf"""(?:(["'])\K{_PLACEHOLDER}(?:(?!\1)[^\n]){{1,200}}+(?=\1)|\K(?!-){_PLACEHOLDER}[^\s"'`]{{3,200}}+)"""
_SAME_COMMAND = r"[^\n|;&]{0,200}?"
# What follows a flag, or "the password is", in a sentence that holds no password.
_PROSE = (
    r"(?!(?i:the|and|but|for|not|now|was|will|can|does|has|with|from|that|this|when|which|here|there|also|only|too|very"
    r"|still|just|being|flags?|options?|arguments?|parameters?|switch|value|instead|takes|accepts|sets|should|must|needs|works"
    r"|wrong|right|correct|incorrect|invalid|valid|empty|blank|missing|optional|mandatory|necessary|weak|strong|long"
    r"|short|safe|unsafe|secure|insecure|set|unset|sent|kept|lost|gone|hidden|unknown|known|shown|forgotten|stolen"
    r"|fine|okay|good|bad|different|same|identical|visible|public|private|temporary|random|simple|easy|hard|complex"
    r"|case-sensitive|plaintext|enough|old|new|below|above|available|ready|unique|sensitive|important|useless|what"
    r"|reset|mine|yours|secret|blank|null|none|there|today|again|bcrypt|masked|plain|clear|default|fixed|static"
    r"|[a-z]{2,20}(?:ed|ing|ly|able))(?![\w@#$%^&*!-]))"
)
# "The password for staging is", "my wifi password was", "I changed the password to", "数据库的密码改成了".
_PASSWORD_IS = (
    r"(?:(?i:\b(?:passw(?:or)?d|passphrase|passcode|pwd?)"
    r"(?: (?:for|of|to|on|at)(?: [^\s:]{1,40}+){1,4}?)?(?: (?:is now|is|was):? |: |(?<=(?:set|changed) .{0,60}) to ))"
    r"|(?:密码|口令) ?(?:[是为：:]|[改设换](?:置|定)?[成为]了?)[：:]? ?)"
)
_PASSWORD_CUES = ("passw", "passphrase", "passcode", "pw", "密码", "口令")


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
        rf"(?:PASS(?:WORD|WD|PHRASE)?|SECRET|TOKEN|_KEY|APIKEY)=\K(?!{_NO_SECRET}){_PLACEHOLDER}{_BARE}{{4,}}+(?![(\[])",
    ),
    _Shape(
        "secret",
        _NAME_CUES,
        rf"{_NAME} {{0,4}}[:=] {{0,4}}\K(?!{_NO_SECRET}){_PLACEHOLDER}(?=(?:{_BARE}{{0,80}}\d))"
        rf"(?!\w{{1,40}}\.[A-Za-z_]{{3}}){_BARE}{{6,500}}+(?![(\[])",
    ),
    # "My API key is", "the token for staging was": a long run with a digit in it, and no address or path.
    _Shape(
        "secret",
        ("secret", "token", "key"),
        r"(?i:\b(?:secret|token|(?:api|access|private|secret|account|license)[_ -]?key)"
        r"(?: (?:for|of|to)(?: [^\s:]{1,40}+){1,4}?)? (?:is now|is|was):? )[\"'`]?"
        rf"\K{_PLACEHOLDER}(?=[\w+=-]{{0,80}}\d)[\w+=-]{{16}}[\w+/=.-]{{0,500}}(?<!\.)",
    ),
    _Shape(
        "password",
        ("passw", "passphrase"),
        rf"{_PASSWORD}(?:= {{0,4}}|(?::| =) {{0,4}}(?={_BARE}{{4,200}}+\r?(?:\n|$)))\K{_PLACEHOLDER}{_CODE}"
        rf"{_BARE}{{4,200}}+(?![(\[])",
    ),
    # In prose: a value in quotes, one with a digit or a sign in it, or a last word that is none of the usual ones.
    _Shape(
        "password",
        _PASSWORD_CUES,
        rf"""{_PASSWORD_IS}(?:["'`“‘「]\K(?! ){_LITERAL}[^\n"'`”’」]{{3,200}}+(?=["'`”’」])"""
        rf"|\K{_PLACEHOLDER}(?!\d{{1,3}}\b|https?:|~?/)(?={_BARE}{{0,80}}[\d@#$%^&*]){_BARE}{{3,200}}(?<!\.)"
        rf"|(?<!: )\K{_LITERAL}{_PROSE}[A-Za-z][A-Za-z_-]{{3,60}}+(?=[.!]?(?:\r?\n|$)|[.,;] |[，。；]| and ))",
    ),
    _Shape(
        "password",
        _PASSWORD_CUES,
        rf"(?i:\b(?:with|and|,|using|use) (?:the )?(?:passw(?:or)?d|passphrase|passcode|pwd?)) \K{_PLACEHOLDER}"
        rf"(?={_BARE}{{0,80}}[\d@#$%^&*]){_BARE}{{4,200}}(?<!\.)",
    ),
    _Shape(
        "password",
        ("pin ", "pin:"),
        r"\b(?:PIN|(?i:(?:my|the|card|sim) pin))(?: code| number)?(?: is|:) \K\d{4,8}\b(?![.-]\d)",
    ),
    _Shape("password", ("identified by",), rf"(?i:identified by) (?=[\"']){_ARGUMENT}"),
    _Shape("password", ("password '",), rf"(?i:(?:with|encrypted|login) password) (?='){_ARGUMENT}"),
    _Shape(
        "secret",
        ("--",),
        r"(?<![\w-])--(?!no-|ask-)(?:[a-z]{1,20}-){0,3}?(?:pass(?:word|wd|phrase)?|pwd|(?:client-)?secret|api-?key"
        r"|(?<!(?:[be]os|pad|unk|stop|max|page|next|starting)-)token|(?:access|secret)-key)"
        rf"(?:=| {{1,4}}{_PROSE}(?![A-Z_]{{3,30}}\b(?!{_BARE}))){_ARGUMENT}",
    ),
    # Short flags mean a password only to these programs.
    _Shape(
        "password",
        ("mysql", "mariadb", "sshpass", "mongo", " login ", "redis-cli", "sqlcmd"),
        rf"\b(?:(?:mysql(?:dump|admin)?|mariadb(?:-dump)?) (?:{_SAME_COMMAND} )?-p(?!\d+:\d)"
        rf"|sshpass -p ?|(?:mongo(?:sh|dump|restore)?|(?:docker|podman|az|oc|registry) login)"
        rf" (?:{_SAME_COMMAND} )?-p (?!\d+:\d)"
        rf"|redis-cli (?:{_SAME_COMMAND} )?-a |sqlcmd (?:{_SAME_COMMAND} )?-P ?){_ARGUMENT}",
    ),
    _Shape(
        "password",
        ("curl ",),
        rf"""\bcurl (?:{_SAME_COMMAND} )?(?:-u ?|--user[ =])["']?[^\s:"']{{0,100}}+:"""
        rf"""\K{_PLACEHOLDER}[^\s"'`]{{1,200}}+""",
    ),
)
_CUES = frozenset(cue for shape in _SHAPES for cue in shape.cues)
_SECRET_KEY = regex.compile(rf"{_NAME}$")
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


def redact_json(value: Any, key: str = "") -> Any:
    """Redact every string in a JSON value, each read beside its key, and also in JSON that a string holds."""
    if isinstance(value, dict):
        return {name: redact_json(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [redact_json(each, key) for each in value]
    if not isinstance(value, str):
        return value
    if value.startswith("{"):
        with suppress(ValueError):
            jsonio.check_depth(inner := jsonio.loads(value))
            return value if (clean := redact_json(inner)) == inner else jsonio.dumps(clean).decode()
    probe = f'{key}: "{value[:100]}"'
    return "[REDACTED: secret]" if _SECRET_KEY.search(key) and redact(probe) != probe else redact(value)
