/* embedder LIBPYTHON ARGUMENT...: loads the library, and runs it. Each step waits for a line. */
#include <dlfcn.h>
#include <stdio.h>

static void report_and_wait(const char *label)
{
    printf("{\"label\": \"%s\"}\n", label);
    fflush(stdout);
    getchar();
}

int main(int count, char **arguments)
{
    int (*run)(int, char **) = NULL;

    report_and_wait("started");
    void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (library)
        *(void **)&run = dlsym(library, "Py_BytesMain");
    if (!run)
        return 2;
    report_and_wait("loaded");
    return run(count - 1, arguments + 1);
}
