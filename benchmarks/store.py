"""How `list` scales, against reading every saved crash with Python's json module.

    python benchmarks/store.py [--from STORE] [COUNT...]

The crashes are copies of those in STORE, or of a few that are captured first. They need that
much room in the temporary folder.
"""

import argparse
import os
import subprocess
import tempfile
from itertools import cycle
from pathlib import Path

from measure import LASTGASP, python, seconds, verdict

from lastgasp.record.codec import encode
from lastgasp.record.crash import Crash, Result, new_id, timestamp
from lastgasp.store import load
from lastgasp.store.summaries import current_signature

START = 1_700_000_000
THREADS = "for _ in range({}): threading.Thread(target=time.sleep, args=(9,), daemon=True).start()"
PROGRAMS = [
    f"import ctypes, numpy, os, threading, time\n{THREADS.format(threads)}\n{ending}"
    for threads in (0, 2, 16)
    for ending in ("ctypes.string_at(0)", "os.abort()")
]
PEER = python(
    "import collections, json, os, pathlib\n"
    "files = pathlib.Path(os.environ['LASTGASP_DIR']).glob('*.json')\n"
    "collections.Counter(json.loads(f.read_bytes())['crashes'][0]['signature'] for f in files)"
)
LIST = [*LASTGASP, "list"]


def samples(store: Path | None) -> list[Crash]:
    with tempfile.TemporaryDirectory() as own:
        os.environ["LASTGASP_DIR"] = own
        for program in [] if store else PROGRAMS:
            subprocess.run([*LASTGASP, "run", "--", *python(program)], stderr=subprocess.DEVNULL)
        crashes = [load(path)[0] for path in sorted(Path(store or own).glob("*.json"))]
    for crash in crashes:
        crash.signature = current_signature(crash)
    return crashes


def add_copies(store: Path, crashes: list[Crash], numbers: range) -> int:
    """Returns the bytes written."""
    total = 0
    for number, crash in zip(numbers, cycle(crashes)):
        crash.id, crash.time = new_id(), timestamp(START + number)
        crash.process.rank, crash.process.host = number % 64, f"node{number % 500}"
        path = store / f"{START + number:020}-{crash.id}.json"
        total += path.write_bytes(encode(Result(crashes=[crash])))
    return total


def measure(crashes: list[Crash], count: int) -> None:
    with tempfile.TemporaryDirectory() as store:
        os.environ["LASTGASP_DIR"] = store
        size = add_copies(Path(store), crashes, range(count))
        peer = seconds(PEER)
        print(f"{count:,} crashes of {size / count / 1000:.0f} KB; json takes {peer:.2f} s")
        target = count / 10_000 if count >= 10_000 else None
        show("no index", seconds(LIST), peer, None)
        show("indexed", sorted(seconds(LIST) for _ in range(3))[1], peer, target)
        add_copies(Path(store), crashes, range(count, count + 64))
        show("64 new", seconds(LIST), peer, target)


def show(name: str, taken: float, peer: float, target: float | None) -> None:
    ratio = f"{taken / peer:6.3f} of json"
    print(f"  {name:9}{taken:7.2f} s  {ratio}  {verdict(taken, target)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="store", type=Path)
    parser.add_argument("counts", nargs="*", type=int, default=[1_000, 10_000])
    options = parser.parse_args()
    crashes = samples(options.store)
    for count in options.counts:
        measure(crashes, count)


if __name__ == "__main__":
    main()
