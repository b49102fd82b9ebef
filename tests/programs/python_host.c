/* Usage: python_host LIBPYTHON CODE. Loads Python as a plugin, runs the code, unloads it, and works on. */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv) {
    void *python = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python)
        return 1;
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    int failed = ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[2]);
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    dlclose(python);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        continue;
    puts("done");
    return failed;
}
