/* Makes the extension module NAME, with the includer's `run(argument)` and an unrelated bug. */
#include <Python.h>

#define JOINED(a, b) a##b
#define INIT(name) JOINED(PyInit_, name)
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)

static PyObject *run(PyObject *self, PyObject *argument);
static void on_import(void);

static PyObject *unrelated(PyObject *self, PyObject *argument) {
    long *volatile missing = NULL;
    return PyLong_FromLong(missing[3]);
}

static PyMethodDef methods[] = {{"run", run, METH_O}, {"unrelated", unrelated, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, TEXT(NAME), NULL, -1, methods};

PyMODINIT_FUNC INIT(NAME)(void) {
    on_import();
    return PyModule_Create(&definition);
}
