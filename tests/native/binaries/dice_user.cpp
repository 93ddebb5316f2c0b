#include "module.h"

#include <string>

struct Dice { long state; void prepare(); long roll(); };
extern "C" long first_entry(void *table);
extern "C" long call_back(long (*function)());

static long faulty() { return PyLong_AsLong(unrelated(NULL, NULL)); }
static void on_import() {}

static PyObject *run(PyObject *, PyObject *argument) {
    std::string action = PyUnicode_AsUTF8(argument);
    long table[] = {7};
    if (action == "look up") return PyLong_FromLong(first_entry(table));
    if (action == "look up nothing") return PyLong_FromLong(first_entry(NULL));
    if (action == "call back") return PyLong_FromLong(call_back(faulty));
    Dice dice;
    dice.prepare();
    return PyLong_FromLong(dice.roll());
}
