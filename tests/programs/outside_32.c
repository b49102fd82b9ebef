/* A 32-bit program that needs no C library. */
void spin_and_exit(void);

void spin_and_exit(void) {
    static volatile unsigned sum;
    for (unsigned i = 0; i < 300000000; i++)
        sum = sum * 31 + i;
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
