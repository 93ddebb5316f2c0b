"""A name for a bug that stays the same from one crash to the next."""

from lastgasp.knowledge.frames import below_death, below_handler
from lastgasp.knowledge.names import bare_function, library_stem
from lastgasp.record.crash import Crash


def signature_of(crash: Crash) -> str:
    thread = crash.crashed_thread
    frames = below_death(below_handler(thread.frames)) if thread else []
    names = [
        bare_function(f.function) if f.function else library_stem(f.library or "?")
        for f in frames[:3]
    ]
    return " | ".join([crash.signal or "hang", *names])
