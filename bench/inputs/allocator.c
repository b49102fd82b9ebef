/* For each line of input, allocates and frees 20 million blocks, and prints the CPU seconds that this took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(void) {
    clock_t began = 0;
    char line[16];
    while (printf("%f\n", (double)(clock() - began) / CLOCKS_PER_SEC) > 0 && fflush(stdout) == 0 &&
           fgets(line, sizeof line, stdin)) {
        began = clock();
        for (size_t i = 0; i < 20000000; i++) {
            void *volatile block = malloc(16 + i % 256);
            free(block);
        }
    }
    return 0;
}
