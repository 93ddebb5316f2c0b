import os
import sysconfig

import pytest

from support.venvs import Venv


class Compiler:
    def __init__(self, build, folders):
        self._build, self._folders = build, folders

    def library(self, soname, *flags, function="answer", versions=()):
        """`function` gets the last of `versions`."""
        if versions:
            script = self._folders.getbasetemp() / f"{'-'.join(versions)}.map"
            older = "".join(f"{name} {{ }};\n" for name in versions[:-1])
            script.write_text(f"{older}{versions[-1]} {{ global: {function}; }};\n")
            flags += (f"-Wl,--version-script={script}",)
        named = f"-DNAME={function}", f"-Wl,-soname,{soname}"
        return self._build("check/library.c", *named, *flags, name=soname)

    def module(self, name, *flags, uses=None):
        include = f"-I{sysconfig.get_path('include')}"
        linked = ("-DCALLS=answer", os.fspath(uses)) if uses else ()
        return self._build("check/module.c", include, f"-DNAME={name}", *linked, *flags)


@pytest.fixture(scope="session")
def cc(build, tmp_path_factory):
    return Compiler(build, tmp_path_factory)


@pytest.fixture
def venv(tmp_path, monkeypatch):
    for name in ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    return Venv(tmp_path / "venv")


@pytest.fixture
def check(lastgasp, venv):
    """Runs the command on the venv, and holds it to the rule for its exit status."""

    def run(*options, env=None):
        outcome = lastgasp("check", "--python", venv.folder, *options, env=env)
        assert outcome.result, outcome.stderr
        findings = outcome.result["findings"]
        assert outcome.returncode == any(one["severity"] == "error" for one in findings)
        assert all(one["summary"] and one["evidence"] and one["remedy"] for one in findings)
        outcome.findings = findings
        outcome.brief = [(one["severity"], one["rule"], one["packages"]) for one in findings]
        return outcome

    return run
