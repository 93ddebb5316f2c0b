// Shares a table under KEY as pybind11 does. With CLANG, it lays the table out differently.
#include "module.h"

#ifdef CLANG
asm(".ident \"clang version 8.0.0\"");
struct Table { char name[8] = "classes"; long *count = new long(); };
#else
struct Table { long *count = new long(); char name[8] = "classes"; };
#endif

namespace pybind11 { namespace detail {
__attribute__((noinline, visibility("hidden"))) void make_new_python_type() {
    PyObject *found = PyDict_GetItemString(PyEval_GetBuiltins(), TEXT(KEY));
    if (!found) {
        found = PyCapsule_New(new Table, NULL, NULL);
        PyDict_SetItemString(PyEval_GetBuiltins(), TEXT(KEY), found);
    }
    ++*static_cast<Table *>(PyCapsule_GetPointer(found, NULL))->count;
}
}}

static void on_import() { pybind11::detail::make_new_python_type(); }
static PyObject *run(PyObject *, PyObject *) { Py_RETURN_NONE; }
