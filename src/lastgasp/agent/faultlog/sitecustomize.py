"""Points faulthandler at a file of this process's own, then steps aside.

The file is named after the process. Its first line describes the process, as a Python literal.
"""

import os
import sys

_HIGH_DESCRIPTOR = 1000
"""A program that closes every descriptor must not get this number back for a file of its own."""


def _open_log(folder, forked):
    description = {
        "pid": os.getpid(),
        "parent_pid": os.getppid(),
        "executable": sys.executable,
        "version": sys.version.split()[0],
        "directory": os.getcwd(),
        "command": _command(),
        "forked": forked,
    }
    path = os.path.join(folder, str(os.getpid()))
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    os.write(descriptor, ascii(description).encode() + b"\n")
    return descriptor


def _command():
    try:
        with open("/proc/self/cmdline", "rb") as file:
            return [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]
    except OSError:
        return list(getattr(sys, "orig_argv", []))


def _move_up(descriptor):
    for high in (_HIGH_DESCRIPTOR, 250):
        try:
            os.fstat(high)
        except OSError:
            try:
                os.dup2(descriptor, high, inheritable=False)
            except OSError:  # above the limit on open files
                continue
            os.close(descriptor)
            return high
    return descriptor


def _watch(folder, hang_signal):
    import faulthandler

    descriptor = _move_up(_open_log(folder, forked=False))
    identity = [os.fstat(descriptor)]

    def reopen():
        try:
            if os.path.samestat(os.fstat(descriptor), identity[0]):
                fresh = _open_log(folder, forked=True)
                os.dup2(fresh, descriptor, inheritable=False)
                os.close(fresh)
                identity[0] = os.fstat(descriptor)
        except OSError:
            pass

    if not faulthandler.is_enabled():  # if it is, the user wants its output on stderr
        faulthandler.enable(descriptor)
    if hang_signal:
        faulthandler.register(hang_signal, descriptor)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reopen)


def _step_aside():
    """Leave sys.path as it would have been, and import the sitecustomize that this one hides."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    try:
        if sys.version_info[0] >= 3:
            _watch(os.environ["LASTGASP_FAULT_LOGS"], int(os.environ["LASTGASP_HANG_SIGNAL"]))
    except Exception:  # the program must start whatever happens here
        pass
    _step_aside()
