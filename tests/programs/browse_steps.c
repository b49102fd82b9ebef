/* Allocates once at its start and once more when it reads a byte, and ends with its input. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept[2];

__attribute__((noinline)) static void first_step(void) {
    kept[0] = malloc(1 << 20);
}

__attribute__((noinline)) static void second_step(void) {
    kept[1] = malloc(3 << 20);
}

int main(void) {
    char byte = '.';
    first_step();
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1)
        return 1;
    second_step();
    return (int)read(STDIN_FILENO, &byte, 1);
}
