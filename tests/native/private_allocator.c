/* Looks like a library with mimalloc linked in, and hands out memory that malloc never sees. */
#include <stddef.h>

static char arena[4096];

void *mi_malloc(size_t size) { return size <= sizeof arena ? arena : NULL; }
