/* Reads a string as Python 2 laid it out, with a pointer to the characters after the length. */
#include "module.h"

typedef struct { PyObject_HEAD Py_ssize_t length; int *characters; } Text;

static void on_import(void) {}

static PyObject *run(PyObject *self, PyObject *text) {
    return PyLong_FromLong(((Text *)text)->characters[0]);
}
