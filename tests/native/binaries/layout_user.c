/* Compiled, as Cython would, against a MODULE.Shape whose first field was its list of points. */
#include "module.h"

typedef struct { PyObject_HEAD PyObject *points; } Shape;

static void on_import(void) {
    PyObject *type = PyObject_GetAttrString(PyImport_ImportModule(TEXT(MODULE)), TEXT(CLASS));
    Py_ssize_t size = ((PyTypeObject *)type)->tp_basicsize;
    if (size != sizeof(Shape))
        PyErr_WarnFormat(NULL, 0, "%s.%s size changed, may indicate binary incompatibility. "
                         "Expected %zd from C header, got %zd from PyObject",
                         TEXT(MODULE), TEXT(CLASS), sizeof(Shape), size);
}

static PyObject *run(PyObject *self, PyObject *shape) {
    return PyLong_FromSsize_t(((PyVarObject *)((Shape *)shape)->points)->ob_size);
}
