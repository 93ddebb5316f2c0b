/* An extension module whose import calls a library, crashes, or crashes after another module. */
#include <Python.h>

#define JOIN(a, b) a##b
#define START(name) JOIN(PyInit_, name)
#define QUOTE(name) #name
#define TEXT(name) QUOTE(name)

#ifdef CALLS
int CALLS(void);
#endif
#ifdef MENTIONS
const char *mentioned = MENTIONS;
#endif

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, TEXT(NAME), NULL, -1, NULL};
static int *volatile nowhere;

PyMODINIT_FUNC START(NAME)(void) {
#ifdef CALLS
    CALLS();
#endif
#ifdef CRASH_AFTER
    if (PyDict_GetItemString(PyImport_GetModuleDict(), TEXT(CRASH_AFTER))) *nowhere = 1;
#endif
    return PyModule_Create(&definition);
}
