// Memory errors, one to a function, and their correct twins.
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#pragma GCC optimize("O0")
#define CHECK(condition) if (!(condition)) return __LINE__

struct Node {
    Node *next;
    long value;
};

extern "C" {

char *make(size_t size) { return (char *)malloc(size); }
void drop(char *block) { free(block); }
char *grow(char *block, size_t size) { return (char *)realloc(block, size); }
int peek(char *block, long offset) { return block[offset]; }
void poke(char *block, long offset) { block[offset] = 1; }
void fill(char *block, size_t size) { memset(block, 1, size); }
int call(int (*callback)(void *)) { return callback(nullptr); }
void drop_in_thread(char *block) { std::thread(drop, block).join(); }

// Only the first blocks from one place get a guard page.
char *make_unguarded(size_t size) {
    char *block = nullptr;
    for (int count = 0; count < 100; count++) block = make(size);
    return block;
}

Node *make_node() {
    Node *node = nullptr;
    for (int count = 0; count < 100; count++) node = new Node{node, count};
    return node;
}
void delete_node(Node *node) { delete node; }
Node *next_of(Node *node) { return node->next; }
long value_of(Node *node) { return node->value; }
long next_value(Node *node) { return node->next->value; }

void churn(long rounds, size_t size) {
    while (rounds--) {
        char *block = make(size);
        fill(block, size);
        drop(block);
    }
}

// The functions below return 0, or the line of the promise that was broken.
int keeps_the_promises_of_malloc() {
    for (size_t size = 0; size < 100000; size = size * 3 / 2 + 1) {
        for (size_t alignment = 8; alignment <= 16384; alignment *= 2) {
            void *block;
            CHECK(posix_memalign(&block, alignment, size) == 0);
            CHECK((uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
            memset(block, 7, malloc_usable_size(block));
            char *grown = grow((char *)block, 2 * size + 1);
            CHECK((uintptr_t)grown % 16 == 0 && (!size || grown[size - 1] == 7));
            drop(grown);
            char *zeroed = (char *)calloc(size, 1);
            for (size_t index = 0; index < size; index++) CHECK(zeroed[index] == 0);
            drop(zeroed);
        }
    }
    volatile size_t huge = SIZE_MAX / 2;
    void *block = make(10);
    CHECK(!malloc(huge) && errno == ENOMEM && !calloc(huge, 4) && !grow((char *)block, huge));
    CHECK(posix_memalign(&block, 24, 8) == EINVAL);
    errno = EDOM;
    free(block);
    CHECK(errno == EDOM);
    try {
        operator delete(operator new(huge));
        return __LINE__;
    } catch (const std::bad_alloc &) {
        return 0;
    }
}

int maps_again_at_the_same_address() {
    const int open = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *first = (char *)mmap(nullptr, 8192, open, flags, -1, 0);
    CHECK(munmap(first, 8192) == 0);
    CHECK(mmap(first, 8192, open, flags | MAP_FIXED_NOREPLACE, -1, 0) == first);
    for (int count = 0; count < 2000; count++) munmap(mmap(nullptr, 4096, open, flags, -1, 0), 4096);
    return first[0] + first[8191];
}

int forks_among_busy_threads() {
    std::vector<std::thread> threads;
    for (size_t size : {8, 24, 24, 3000}) threads.emplace_back(churn, 150000, size);
    int failed = 0;
    for (int count = 0; count < 20; count++) {
        int status = 0;
        if (fork() == 0) {
            churn(2000, 24);
            _exit(0);
        }
        wait(&status);
        failed |= status;
    }
    for (auto &thread : threads) thread.join();
    CHECK(!failed);
    return 0;
}
}

int main() {
    char *block = make(40);
    drop(block);
    return peek(block, 0);
}
