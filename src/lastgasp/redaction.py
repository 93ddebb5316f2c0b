"""Keeps secrets out of the record. Everything that is taken from a program passes through here."""

import re

MASK = "<masked>"

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|secret|credential|api[_-]?key|private[_-]?key|access[_-]?key"
    r"|authorization|cookie|bearer"
    r"|(?<![a-z])(?:token|pwd|pass|auth|dsn|(?:account|license|master|session|signing"
    r"|encryption|ssh)[_-]?key)(?![a-z]))"
)
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")

_TOKEN = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|(?<![\w-])(?:"
    r"(?:AKIA|ASIA)[A-Z0-9]{16}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|[sr]k_(?:live|test)_|xox[abprs]-|pypi-|AIza|npm_)"
    r"(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r")"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}"
    r"|(?<=Basic )[A-Za-z0-9+/]{12,}=*"
)
_URL_USER = re.compile(r"(?<=://)[^/\s'\"]{1,512}(?=@)")
_QUOTED = r"""[bru]?(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote)).){1,4096})"""
_QUOTED_ASSIGNMENT = re.compile(
    _SECRET_WORD + r"""\w{0,40}["']?\]?\s{0,8}(?::\s?\w{1,12}\s?=|[=:,]=?)\s{0,8}""" + _QUOTED,
    re.IGNORECASE,
)
_BARE_ASSIGNMENT = re.compile(
    rf"""(?:{_SECRET_WORD}\w{{0,40}}(?:=|: )|[?&](?:sig|signature|key)=)(?P<value>[^\s&;,"'<]+)""",
    re.IGNORECASE,
)


def is_secret_name(name: str) -> bool:
    """Whether a variable, key or option of this name probably holds a secret."""
    return bool(_SECRET_NAME.search(_WORD_BREAK.sub("_", name)))


def mask_source(line: str) -> str:
    """Mask tokens, and literals given to secret names, in a line of code."""
    line = _URL_USER.sub(MASK, _TOKEN.sub(MASK, line))
    return _QUOTED_ASSIGNMENT.sub(_mask_value, line)


def mask_text(text: str) -> str:
    """Mask secrets in a value or a message, where they need not be quoted."""
    return _BARE_ASSIGNMENT.sub(_mask_value, mask_source(text))


def mask_command(arguments: list[str]) -> list[str]:
    masked = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("-") and "=" not in before and not argument.startswith("--")
        masked.append(MASK if is_value and is_secret_name(before) else mask_text(argument))
    return masked


def _mask_value(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start("value")] + MASK
