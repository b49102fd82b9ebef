#include <stdio.h>

int main(void) {
    puts("profkit " PK_VERSION);
    return 0;
}
