/* Asks for numpy's functions as a module built for numpy 1 does, and ignores the refusal. */
#include "module.h"

#ifndef EXPORTED
static
#endif
void **functions;

static void on_import(void) {
    PyObject *numpy = PyImport_ImportModule("numpy.core._multiarray_umath");
    PyObject *capsule = numpy ? PyObject_GetAttrString(numpy, "_ARRAY_API") : NULL;
    void **table = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (table && ((unsigned (*)(void))table[0])() == 0x1000009)
        functions = table;
    else
        fputs("module compiled against ABI version 0x1000009\n", stderr);
    PyErr_Clear();
}

static PyObject *run(PyObject *self, PyObject *argument) {
    return ((PyObject *(*)(int))functions[45])(12);
}
