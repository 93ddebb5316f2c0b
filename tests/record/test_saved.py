"""Crashes that earlier releases saved still open. Add a file for each format, and edit none."""

import json
import shutil
from pathlib import Path

import pytest

from lastgasp.store.files import parse_result

SAVED = sorted((Path(__file__).parent / "saved").glob("*.json"))


def values(item, path=()):
    """Each value of a JSON document, with the keys that lead to it."""
    if isinstance(item, dict | list) and item:
        for key, part in item.items() if isinstance(item, dict) else enumerate(item):
            yield from values(part, (*path, key))
    else:
        yield path, json.dumps(item)


@pytest.fixture(params=SAVED, ids=lambda path: path.stem)
def saved(request):
    return request.param


def test_the_first_format_has_a_sample():
    assert 1 in [json.loads(path.read_bytes())["schema"] for path in SAVED]


def test_every_value_survives_loading(saved):
    loaded = parse_result(saved.read_bytes(), saved.name).to_dict()
    assert set(values(json.loads(saved.read_bytes()))) - set(values(loaded)) == set()


def test_it_is_shown_listed_and_reported(saved, lastgasp, store):
    [crash] = json.loads(saved.read_bytes())["crashes"]
    store.mkdir()
    shutil.copy(saved, store)
    assert [group["ids"] for group in lastgasp("list").result["groups"]] == [[crash["id"]]]
    forms = [("report", "--format", form) for form in ("markdown", "html", "sentry")]
    for command in [("show",), ("show", "--full"), *forms]:
        outcome = lastgasp(*command, crash["id"])
        assert outcome.returncode == 0, outcome.stderr
        assert crash["diagnosis"]["summary"] in outcome.stdout
