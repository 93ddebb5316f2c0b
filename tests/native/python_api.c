/* Puts the interpreter in states that Python code cannot. Works with every version. */
#include <stdio.h>
#include <unistd.h>

extern void *PyExc_ValueError;
void PyErr_SetString(void *, const char *);
void *Py_NewInterpreter(void);
int PyRun_SimpleStringFlags(const char *, void *);

void pause_with_exception(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    dprintf(1, "%d null\n", getpid());
    pause();
}

void run_in_new_interpreter(const char *script) {
    Py_NewInterpreter();
    PyRun_SimpleStringFlags(script, NULL);
}
