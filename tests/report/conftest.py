import pytest

from lastgasp.record.diagnosis import Remedy
from lastgasp.record.fault import Failure
from lastgasp.record.followup import Boundary, Reproducer
from lastgasp.record.memcheck import Block, Memcheck, Misuse
from lastgasp.record.threads import Frame, Thread, Variable
from support.records import made_crash


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def investigated():
    """A use after free, with all that later commands add."""
    crash = made_crash()
    block = Block(
        size=280,
        allocated=[Frame(kind="native", function="new_image", package="imaging")],
        freed=[Frame(kind="native", function="close_image", package="imaging")],
    )
    misuse = Misuse(kind="use-after-free", seen="access", block=block)
    crash.memcheck = Memcheck(mode="library", misuse=misuse)
    crash.diagnosis.remedies = [
        Remedy(summary="Avoid it."),
        Remedy(summary="Go back.", verified=True, pins=["imaging==0.9", "numpy==1.26.4"]),
    ]
    crash.boundaries = [Boundary(package="imaging", last_good="0.9", first_bad="1.0")]
    crash.reproducer = Reproducer(
        script='import imaging\nif True:\n\timaging.blur("```")\n',
        command=["python", "reproduce.py"],
        requirements=["imaging==1.0"],
    )
    return crash


@pytest.fixture(scope="session")
def saying():
    """Makes a crash that has the same text wherever a program or a package can put text."""

    def make(text):
        crash = made_crash(text, version=text, command=[text], variables={"LANG": text})
        variables = [Variable(name="data", type=text, value=text, argument=True)]
        frame = Frame(kind="python", function=text, file=text, source=text, variables=variables)
        crash.threads[0].frames.append(frame)
        crash.threads[0].exception = text
        crash.threads.append(Thread(id=2, name=text, frames=[frame], notes=[text]))
        crash.packages[0].tracker = crash.diagnosis.summary = text
        crash.diagnosis.evidence = crash.notes = [text]
        crash.diagnosis.remedies = [Remedy(summary=text, pins=[text])]
        crash.failure = Failure(kind="assertion", message=text)
        crash.boundaries = [Boundary(package=text, first_bad=text)]
        crash.reproducer = Reproducer(script=text, file_name=text, command=[text])
        return crash

    return make
