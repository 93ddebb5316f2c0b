"""The cost of `run --memcheck` on healthy programs, against a plain run and against valgrind.

Each workload runs on the first of the given interpreters that can import what it needs.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys

from measure import LASTGASP, compare, seconds, verdict

NUMPY = """
import numpy as np
rng = np.random.RandomState(0)
for size in (10, 1000, 100000):
    data = rng.normal(size=size)
    for _ in range(min(10000, 20000000 // size)):
        np.sqrt(data * data + 1).sum()
    np.sort(data), np.fft.rfft(data)
np.linalg.svd(rng.normal(size=(150, 150)))
"""
PANDAS = """
import io, numpy as np, pandas as pd
rng = np.random.RandomState(0)
table = pd.DataFrame({"key": rng.randint(500, size=50000), "value": rng.normal(size=50000)})
table["name"] = table["key"].astype(str) + "x"
table = pd.read_csv(io.StringIO(table.to_csv()))
for _ in range(5):
    table.merge(table.groupby("name")["value"].mean().reset_index(), on="name").sort_values("key")
"""
SCIPY = """
import numpy as np
from scipy import ndimage, optimize, sparse
from scipy.sparse import linalg
for _ in range(10):
    ndimage.gaussian_filter(np.random.RandomState(0).normal(size=(300, 300)), 3)
optimize.minimize(optimize.rosen, np.zeros(30), method="L-BFGS-B")
bands = sparse.diags([-1.0, 2.5, -1.0], [-1, 0, 1], shape=(50000, 50000), format="csc")
linalg.spsolve(bands, np.ones(50000))
"""
TENSORFLOW = """
import os
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import warnings
warnings.simplefilter("ignore")
import tensorflow as tf
v1 = tf.compat.v1 if hasattr(tf, "function") else tf
with tf.Graph().as_default():
    weights = v1.Variable(tf.ones([64, 64]))
    loss = tf.reduce_sum(tf.tanh(tf.matmul(weights, weights) / 100))
    step = v1.train.GradientDescentOptimizer(0.01).minimize(loss)
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for _ in range(300):
            session.run(step)
"""
THREADS = """
import hashlib, json, zlib
from concurrent.futures import ThreadPoolExecutor
def work(seed):
    text = json.dumps([{"id": seed * n, "name": str(n)} for n in range(2000)]).encode()
    return hashlib.sha256(zlib.compress(text, 9)).digest()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(100)))
"""
PROCESSES = """
import multiprocessing, subprocess, zlib
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    pool.map(zlib.compress, [str(list(range(n, n + 30000))).encode() for n in range(24)], 1)
for _ in range(30):
    subprocess.check_call(["true"])
"""
OBJECTS = "for _ in range(30): table = {str(n): [n, n / 2] for n in range(50000)}"
WORKLOADS = {
    "numpy": ("numpy", NUMPY),
    "pandas": ("pandas", PANDAS),
    "scipy": ("scipy", SCIPY),
    "tensorflow": ("tensorflow", TENSORFLOW),
    "threads": ("zlib", THREADS),
    "processes": ("zlib", PROCESSES),
    "objects": ("sys", OBJECTS),
}
VALGRIND = [
    "env",
    "PYTHONMALLOC=malloc",
    "valgrind",
    "--trace-children=yes",
    "--log-file=/dev/null",
]
SLOWDOWN, LEAD_OVER_VALGRIND = 3, 10


def interpreter_with(module: str, interpreters: list[str]) -> str | None:
    probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))"
    return next((p for p in interpreters if subprocess.call([p, "-c", probe]) == 0), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreters", nargs="*", default=[sys.executable], metavar="PYTHON")
    parser.add_argument("--only", action="append", choices=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--valgrind", action="store_true", help="run each once under valgrind too")
    options = parser.parse_args()
    if options.valgrind and not shutil.which("valgrind"):
        parser.error("valgrind is not installed")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # threads that spin would be unfair to valgrind
    ratios, leads = [], []
    print(f"{'':12}{'plain':>10}{'memcheck':>10}{'ratio':>8}{'valgrind':>10}{'lead':>8}")
    for name in options.only or WORKLOADS:
        module, code = WORKLOADS[name]
        python = interpreter_with(module, options.interpreters)
        if python is None:
            print(f"{name:12}no interpreter has {module}")
            continue
        plain = [python, "-c", code]
        checked = [*LASTGASP, "run", "--memcheck", "--", *plain]
        theirs, ours, ratio = compare(plain, checked, options.rounds)
        ratios.append(ratio)
        row = f"{name:12}{theirs:8.2f} s{ours:8.2f} s{ratio:7.2f}x"
        if options.valgrind:
            slow = seconds([*VALGRIND, *plain])
            leads.append(slow / ours)
            row += f"{slow:8.1f} s{leads[-1]:7.1f}x"
        print(row, flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean: {mean:.2f}x a plain run; {verdict(mean, SLOWDOWN)}")
    if leads:
        share = 1 / statistics.geometric_mean(leads)
        print(f"{share:.3f} of valgrind's time; {verdict(share, 1 / LEAD_OVER_VALGRIND)}")


if __name__ == "__main__":
    main()
