// Ways to die, for reading back what debuggers and runtimes print about them.
#include <cassert>
#include <csignal>
#include <cstdlib>
#include <execinfo.h>
#include <stdexcept>
#include <string>
#include <unistd.h>

#define CALLED extern "C" __attribute__((noinline, optimize("O0")))

static void print_stack(int number) {
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), 2);
    _exit(128 + number);
}

extern "C" {
__attribute__((noinline, optimize("O0"))) static int hidden_read(volatile int *at) { return *at; }
}
CALLED int read_null() { return hidden_read(nullptr) + 1; }
CALLED int read_null_with_handler() { signal(SIGSEGV, print_stack); return read_null() + 1; }
CALLED int read_freed() { int *p = (int *)malloc(16); free(p); return p[1]; }
CALLED int free_twice() { void *volatile p = malloc(16); free(p); free(p); return 0; }
CALLED int throw_error() { throw std::runtime_error("no such column"); }
CALLED int fail_check() { assert(getpid() == 0); return 0; }

int main(int, char **words) {
    std::string how = words[1];
    if (how == "null") return read_null();
    if (how == "freed") return read_freed();
    if (how == "twice") return free_twice();
    if (how == "throw") return throw_error();
    return fail_check();
}
