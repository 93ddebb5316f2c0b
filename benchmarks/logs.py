"""`lastgasp explain` on a long training log with one crash at its end, beside `grep -E`.

Usage: python benchmarks/logs.py [MEGABYTES]
"""

import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice

from measure import LASTGASP, seconds, verdict

CRASH = """Fatal Python error: Segmentation fault

Current thread 0x00007f0000001000 (most recent call first):
  File "/srv/train.py", line 80 in step
"""
GREP = ["grep", "-cE", "Fatal Python|Segmentation fault|SIG[A-Z]+|terminate called|exit ?code"]
TARGET_SPEED, TARGET_MEMORY = 50, 150


def training_lines() -> Iterator[str]:
    """Metrics, progress bars and, in one line of twenty, generated text that never repeats."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    for step in count():
        start = f"2025-01-01 10:{step % 60:02d}:00,{step % 1000:03d} INFO [rank{step % 8}]"
        if step % 20 == 0:
            yield f"{start} sample: {' '.join(chance.choices(words, k=14))}\n"
        elif step % 5 == 0:
            yield f"{step % 100}%|{'█' * (step % 11):10}| {step}/900000 [01:02<03:04, 9.1it/s]\r"
        else:
            yield f"{start} step={step} loss={chance.random():.5f} run={chance.getrandbits(64):x}\n"


def write_log(path: str, megabytes: int) -> None:
    lines = training_lines()
    with open(path, "wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write("".join(islice(lines, 10_000)).encode())
        file.write(CRASH.encode())


def explain(path: str, store: str) -> tuple[float, float, float]:
    """Seconds on the clock and of the processor, and the peak of resident megabytes."""
    start = time.perf_counter()
    environment = os.environ | {"LASTGASP_DIR": store}
    command = [*LASTGASP, "explain", path]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as child:
        assert child.stdout and b"train.py:80" in child.stdout.read()
        _, _, usage = os.wait4(child.pid, 0)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    largest = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "train.log")
        for megabytes in (largest // 10, largest):
            write_log(path, megabytes)
            peer = seconds(["sh", "-c", '"$@" | cat', "sh", *GREP, path])
            own, busy, memory = explain(path, folder)
            speed = megabytes / own
            print(
                f"{megabytes:5} MB  {own:5.1f} s  {own / peer:4.1f} times grep  {speed:4.0f} MB/s "
                f"(target {TARGET_SPEED}: {'met' if speed >= TARGET_SPEED else 'MISSED'})  "
                f"{megabytes / busy:4.0f} MB per processor second  "
                f"{memory:3.0f} MB ({verdict(memory, TARGET_MEMORY)})"
            )


if __name__ == "__main__":
    main()
