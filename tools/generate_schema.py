"""Writes docs/schema.json, the JSON Schema of `--json` and of saved crashes, from the record."""

import ast
import json
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import msgspec

import lastgasp.record
from lastgasp.record.crash import Result

TARGET = Path(__file__).parent.parent / "docs" / "schema.json"

ALWAYS_PRESENT = {
    "Result": ["schema", "crashes"],
    "Crash": ["id", "signature", "signal", "phase", "threads", "diagnosis"],
    "Thread": ["crashed", "frames"],
    "Frame": ["kind", "function", "file", "line", "library", "package"],
    "Diagnosis": ["cause", "culprits", "confidence", "summary", "evidence", "remedies"],
    "Remedy": ["summary", "verified", "pins"],
}


def field_descriptions() -> Iterator[tuple[str, str, str]]:
    """Class, field and the string that follows the field in the source."""
    for path in sorted(Path(lastgasp.record.__file__).parent.glob("*.py")):
        for node in ast.parse(path.read_text()).body:
            for field, text in pairwise(node.body if isinstance(node, ast.ClassDef) else []):
                match node, field, text:
                    case (
                        ast.ClassDef(name=owner),
                        ast.AnnAssign(target=ast.Name(id=name)),
                        ast.Expr(value=ast.Constant(value=str(description))),
                    ):
                        yield owner, name, " ".join(description.split())


def schema_text() -> str:
    for module in pkgutil.iter_modules(lastgasp.record.__path__):
        import_module(f"lastgasp.record.{module.name}")
    kinds = [Result, *sorted(Result.__subclasses__(), key=lambda kind: kind.__name__)]
    (root, *_), definitions = msgspec.json.schema_components(kinds)
    schema = {**root, "$defs": definitions}
    for owner, name, description in field_descriptions():
        if name in definitions.get(owner, {}).get("properties", {}):
            definitions[owner]["properties"][name]["description"] = description
    for owner, definition in definitions.items():
        definition["description"] = " ".join(definition.get("description", "").split())
        definition["required"] = ALWAYS_PRESENT.get(owner, definition.get("required", []))
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "lastgasp result"}
    return json.dumps(header | schema, indent=1) + "\n"


if __name__ == "__main__":
    TARGET.write_text(schema_text())
