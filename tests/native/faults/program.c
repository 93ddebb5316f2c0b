/* A program with no Python in it. */
static int *volatile field;

__attribute__((noinline)) int parse(void) {
    return *field;
}

int main(void) { return parse() + 1; }
