"""Linux's signals and their codes, which a saved crash needs on any system."""

_NAMES = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
    "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
NAMES = {number: f"SIG{name}" for number, name in enumerate(_NAMES.split(), 1)}

CRASH_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS")

_SENT = {0: "SI_USER", 0x80: "SI_KERNEL", -1: "SI_QUEUE", -2: "SI_TIMER", -6: "SI_TKILL"}
_RAISED = {
    "SIGSEGV": "SEGV_MAPERR SEGV_ACCERR SEGV_BNDERR SEGV_PKUERR",
    "SIGBUS": "BUS_ADRALN BUS_ADRERR BUS_OBJERR BUS_MCEERR_AR BUS_MCEERR_AO",
    "SIGILL": "ILL_ILLOPC ILL_ILLOPN ILL_ILLADR ILL_ILLTRP ILL_PRVOPC ILL_PRVREG",
    "SIGFPE": "FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV",
    "SIGTRAP": "TRAP_BRKPT TRAP_TRACE",
    "SIGSYS": "SYS_SECCOMP SYS_USER_DISPATCH",
}


def signal_name(number: int) -> str:
    return NAMES.get(number, f"signal {number}")


def code_name(signal: str, code: int) -> str:
    raised = dict(enumerate(_RAISED.get(signal, "").split(), 1))
    return raised.get(code) or _SENT.get(code) or str(code)
