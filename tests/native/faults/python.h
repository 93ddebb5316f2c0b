/* The little of Python's C API that is the same in every version, so that one build serves all. */
struct Object;
extern "C" {
Object *Py_BuildValue(const char *, ...);
Object *PyCFunction_NewEx(void *, Object *, Object *);
Object *PyObject_CallObject(Object *, Object *);
Object *PyList_New(long);
int PyList_SetItem(Object *, long, Object *);
long PyLong_AsLong(Object *);
void *PyEval_SaveThread();
void PyEval_RestoreThread(void *);
void *PyThreadState_Get();
int PyGILState_Ensure();
void PyErr_SetString(Object *, const char *);
void Py_DecRef(Object *);
void Py_FatalError(const char *);
char *PyByteArray_AsString(Object *);
extern Object *PyExc_ValueError;
}

/* A function that Python calls directly, with one argument. */
#define METHOD(name) extern "C" Object *name(Object *, Object *argument)
#define NONE Py_BuildValue("")
