"""Builds the library behind `run --memcheck`. All other configuration is in pyproject.toml."""

import platform
import sys
from glob import glob

from setuptools import Extension, setup

SOURCES = "src/lastgasp/memcheck/native"
FLAGS = ["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-strict-aliasing"]
NOT_BUILT_IN = [f"-fno-builtin-{name}" for name in ("malloc", "calloc", "realloc", "free")]

# It is preloaded, never imported. Optional, so that the package installs without a compiler.
memcheck = Extension(
    "lastgasp.memcheck._memcheck",
    sources=sorted(glob(f"{SOURCES}/*.c")),
    depends=sorted(glob(f"{SOURCES}/*.h")),
    libraries=["dl"],
    extra_compile_args=FLAGS + NOT_BUILT_IN,
    extra_link_args=["-Wl,-z,now", "-Wl,-z,defs"],
    optional=True,
)
system = sys.platform, platform.machine(), platform.libc_ver()[0]

setup(ext_modules=[memcheck] if system == ("linux", "x86_64", "glibc") else [])
