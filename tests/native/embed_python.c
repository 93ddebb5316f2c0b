/* Embeds CPython and runs a script. Built without PIC, it gets its own copies of the variables. */
#include <stdio.h>

extern char PyType_Type[], STATE[];
void Py_Initialize(void);
int PyRun_SimpleFileExFlags(FILE *, const char *, int, void *);

int main(int count, char **arguments) {
    Py_Initialize();
    volatile char used = PyType_Type[0] + STATE[0];
    (void)used;
    return PyRun_SimpleFileExFlags(fopen(arguments[count - 1], "r"), arguments[count - 1], 1, NULL);
}
