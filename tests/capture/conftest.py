import pytest


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path_factory, monkeypatch):
    """A supervisor that a test kills cannot remove its fault logs."""
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
