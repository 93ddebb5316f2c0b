/* Reports its process id and sleeps, once the interpreter is gone. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void report(void) {
    dprintf(1, "%d null\n", getpid());
    pause();
}

void pause_at_exit(void) { atexit(report); }
