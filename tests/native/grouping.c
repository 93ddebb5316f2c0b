/* Several separate bugs, some of which end in the same function of the C library. */
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

volatile int counter;
int *volatile nothing;

KEEP void read_header(void) { counter += *nothing; }
KEEP void read_body(void) { counter -= *nothing; }

KEEP void give_up(void) { if (!counter) abort(); }
KEEP void check_shape(void) { give_up(); counter++; }
KEEP void check_type(void) { give_up(); counter--; }

KEEP void close_reader(void) {
    char *volatile block = malloc(32);
    free(block);
    free(block);
    counter++;
}

KEEP void close_writer(void) {
    char *volatile block = malloc(48);
    free(block);
    free(block);
    counter--;
}

KEEP int visit_child(int depth);
KEEP int visit_node(int depth) { return visit_child(depth + 1) + counter; }
KEEP int visit_child(int depth) {
    volatile char room[40];
    room[0] = 1;
    return depth < 0 ? 0 : visit_node(depth) + room[0];
}
KEEP void walk_tree(void) { counter = visit_node(0); }

KEEP void measure_name(void) { counter = strlen((char *)nothing); }
