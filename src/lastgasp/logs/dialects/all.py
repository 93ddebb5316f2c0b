"""Every reader, in the order in which they are asked."""

from lastgasp.logs.dialects.asan import Asan
from lastgasp.logs.dialects.backtrace import Backtrace
from lastgasp.logs.dialects.coredumpctl import Coredumpctl
from lastgasp.logs.dialects.exceptions import Exceptions
from lastgasp.logs.dialects.faulthandler import Faulthandler
from lastgasp.logs.dialects.gdb import Gdb
from lastgasp.logs.dialects.glibc import Glibc
from lastgasp.logs.dialects.glog import Glog
from lastgasp.logs.dialects.kernel import Kernel
from lastgasp.logs.dialects.launchers import Launchers
from lastgasp.logs.dialects.lldb import Lldb
from lastgasp.logs.dialects.macos import MacOS
from lastgasp.logs.dialects.paddle import Paddle
from lastgasp.logs.dialects.rust import Rust
from lastgasp.logs.dialects.shell import Shell
from lastgasp.logs.dialects.terminate import Terminate
from lastgasp.logs.dialects.valgrind import Valgrind
from lastgasp.logs.fragment import Reader

READERS: list[type[Reader]] = [
    Faulthandler,
    Glibc,
    Terminate,
    Asan,
    Coredumpctl,
    Gdb,
    Lldb,
    MacOS,
    Paddle,
    Glog,
    Backtrace,
    Kernel,
    Valgrind,
    Rust,
    Launchers,
    Shell,
    Exceptions,
]
"""A line goes to each in turn, until one takes it."""
