"""What all parts of the record share."""

from typing import Any, dataclass_transform

import msgspec


@dataclass_transform(kw_only_default=True, field_specifiers=(msgspec.field,))
class _KeywordOnly(msgspec.StructMeta):
    """msgspec does not inherit `kw_only`; this applies it to every subclass."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any
    ) -> Any:
        return super().__new__(cls, name, bases, namespace, **{"kw_only": True, **options})


class Record(msgspec.Struct, metaclass=_KeywordOnly):
    """A part of the record."""

    def to_dict(self) -> dict[str, Any]:
        """The same data as `--json` writes, as dictionaries and lists."""
        plain: dict[str, Any] = msgspec.to_builtins(self)
        return plain
