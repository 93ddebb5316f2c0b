"""What `lastgasp run` costs a program that does not crash, as ratios to a plain run."""

import argparse
import subprocess

from measure import LASTGASP, compare, megabytes, python, verdict

RUN = [*LASTGASP, "run", "--"]

CPU_BOUND = "total = 0\nfor number in range(30_000_000): total += number"
SHORT_THREADS = """
import threading
for _ in range(5000):
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()
"""
SUBPROCESSES = "import subprocess\nfor _ in range(500): subprocess.run(['true'])"
WORKLOADS = [
    ("CPU-bound", CPU_BOUND, 1.02),
    ("5,000 short threads", SHORT_THREADS, 1.7),
    ("500 subprocesses", SUBPROCESSES, None),
]


def print_ratio(name: str, times: tuple[float, float, float], target: float | None) -> None:
    plain, supervised, ratio = times
    print(f"{name:26}{plain:8.3f} s{supervised:8.3f} s{ratio:7.2f}x  {verdict(ratio, target)}")


def print_memory() -> None:
    command = [*RUN, *python("import os; print(os.getppid(), flush=True); input()")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as front:
        assert front.stdout
        supervisor = int(front.stdout.readline())
        alone = megabytes(supervisor)
        together = megabytes(supervisor, "Pss") + megabytes(front.pid, "Pss")
        front.communicate(b"\n")
    print(f"{'waiting supervisor (RSS)':26}{alone:25.1f} MB  {verdict(alone, 25)}")
    print(f"{'with the front (PSS)':26}{together:25.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    print(f"{'':26}{'plain':>10}{'lastgasp':>10}{'ratio':>8}")
    for name, code, target in WORKLOADS:
        print_ratio(name, compare(python(code), [*RUN, *python(code)], rounds), target)
    print_ratio("`true` / bare interpreter", compare(python("pass"), [*RUN, "true"], rounds * 5), 3)
    print_memory()


if __name__ == "__main__":
    main()
