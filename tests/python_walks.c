/* python_walks PID: reads that interpreter, and answers each line of its input with one of JSON.
 *   walk TID            the thread's frames, and all else that is known of it
 *   gil ADDRESS         whether that futex, in hexadecimal, is the GIL's
 *   repeat TID COUNT    that many walks, a line for each, and how long each took
 *   open                closes it, and opens it again */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "sampler/python/python.h"

static void print_text(const char *text)
{
    if (!text) {
        printf("null");
        return;
    }
    putchar('"');
    for (; *text; text++)
        printf((uint8_t)*text < ' ' || *text == '"' || *text == '\\' ? "\\u%04x" : "%c", *text);
    putchar('"');
}

/* Leaves the object open. */
static void print_walk(struct python *python, int tid)
{
    static struct walk walk;
    bool is_collecting;
    int64_t start_ns = clock_now_ns();
    int status = python_walk(python, tid, &walk, &is_collecting);
    long long took_ns = clock_now_ns() - start_ns;

    printf("{\"errno\": %d, \"ns\": %lld, \"is_cut\": %d, \"is_collecting\": %d, \"frames\": [",
           -status, took_ns, walk.is_cut, is_collecting);
    for (size_t i = 0; i < walk.count; i++) {
        printf(i ? ", [" : "[");
        print_text(walk.frames[i].name);
        printf(", ");
        print_text(walk.frames[i].file);
        printf(", %d]", walk.frames[i].line);
    }
    printf("]");
}

static void answer(struct python *python, struct span command, char *arguments)
{
    uint64_t number = strtoull(arguments, &arguments, span_equals(command, "gil") ? 16 : 10);
    char name[PYTHON_NAME_MAX];
    int holder = 0;

    if (span_equals(command, "gil")) {
        bool is_gil = python_gil(python, number, &holder);
        printf("{\"is_gil\": %d, \"holder\": %d}\n", is_gil, holder);
    } else if (span_equals(command, "repeat")) {
        for (long left = strtol(arguments, NULL, 10); left > 0; left--) {
            print_walk(python, (int)number);
            printf("}\n");
        }
    } else {
        print_walk(python, (int)number);
        python_thread_name(python, (int)number, name);
        printf(", \"joins\": %d, \"name\": ", python_joined_tid(python, (int)number));
        print_text(name);
        printf("}\n");
    }
}

int main(int count, char **arguments)
{
    struct pythons pythons = {0};
    struct python *python = NULL;
    struct proc_files files;
    char line[128], version[PYTHON_VERSION_MAX];

    if (count != 2 || proc_files_open(&files, "/proc", false, NULL))
        return 2;
    while (fflush(stdout), fgets(line, sizeof line, stdin)) {
        struct span rest = span_from(line), command = span_next_word(&rest);
        if (span_equals(command, "open")) {
            python_close(python);
            int64_t start_ns = clock_now_ns();
            int status = python_open(&pythons, &files, (int)strtol(arguments[1], NULL, 10), &python,
                                     version);
            printf("{\"errno\": %d, \"version\": \"%s\", \"ns\": %lld}\n", -status, version,
                   (long long)(clock_now_ns() - start_ns));
        } else if (python) {
            answer(python, command, line + (rest.at - line));
        } else {
            printf("{\"errno\": %d}\n", EBADF);
        }
    }
    python_close(python);
    pythons_free(&pythons);
    proc_files_close(&files);
    return 0;
}
