/* Ways for a process to end, or not to, that the supervisor must tell apart. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int *volatile nowhere;
static sigjmp_buf safe_place;

__attribute__((noinline)) void write_nowhere(void) { nowhere[4] = 1; }

static void raise_again(int number) {
    signal(number, SIG_DFL);
    raise(number);
}
static void exit_quietly(int number) { _exit(7); }
static void abort_instead(int number) { abort(); }
static void jump_back(int number) { siglongjmp(safe_place, 1); }

static void fault_into(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_NODEFER};
    sigaction(SIGSEGV, &action, NULL);
    write_nowhere();
}

void handler_raises(void) { fault_into(raise_again); }
void handler_exits(void) { fault_into(exit_quietly); }
void handler_aborts(void) { fault_into(abort_instead); }

void handler_recovers(void) {
    if (!sigsetjmp(safe_place, 1)) fault_into(jump_back);
    signal(SIGSEGV, SIG_DFL);
}

static void *call(void *function) {
    ((void (*)(void))function)();
    return NULL;
}

void in_thread(void (*function)(void)) {
    pthread_t thread;
    pthread_create(&thread, NULL, call, function);
    pthread_join(thread, NULL);
}

void fault_after_main_thread_ends(void) {
    void *late(void *);
    pthread_t thread;
    pthread_create(&thread, NULL, late, (void *)pthread_self());
    pthread_exit(NULL);
}

void *late(void *main_thread) {
    pthread_join((pthread_t)main_thread, NULL);
    write_nowhere();
    return NULL;
}

void fault_in_vfork_child(void) {
    if (vfork() == 0) {
        write_nowhere();
        _exit(0);
    }
}
