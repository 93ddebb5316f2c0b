"""Records to and from JSON."""

from typing import Any, TypeVar

import msgspec

from lastgasp.record.base import Record

R = TypeVar("R", bound=Record)


class MalformedRecord(ValueError):
    """The bytes are not JSON, or not the record that was expected."""


def encode(record: Record, *, indent: bool = False) -> bytes:
    try:
        data = msgspec.json.encode(record)
    except UnicodeEncodeError:
        data = msgspec.json.encode(_escape_surrogates(record.to_dict()))
    return msgspec.json.format(data, indent=1) + b"\n" if indent else data


def decode(data: bytes, kind: type[R]) -> R:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedRecord(str(error)) from None


def _escape_surrogates(value: Any) -> Any:
    """File names need not be UTF-8, but JSON must be."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_escape_surrogates(key): _escape_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escape_surrogates(item) for item in value]
    return value
