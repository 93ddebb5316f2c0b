/* Ends the process when a second copy starts, as Intel's and LLVM's OpenMP do. */
#include <stdlib.h>

void start(void) {
    if (getenv("RUNTIME_REGISTERED")) abort();
    setenv("RUNTIME_REGISTERED", "1", 1);
}

long read_at(long *address) { return *address; }

long hand_over(long (*worker)(long *)) { return worker(NULL) + 1; }
