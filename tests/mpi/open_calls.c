/* open_calls RECORDING PID...: prints each process's open call as a line of JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "recording/reader.h"

static void print_open_call(const struct counters *counters, int pid)
{
    struct mpi_open_call call;

    if (!mpi_find_open_call(counters, pid, &call)) {
        puts("null");
        return;
    }
    printf("{\"name\": \"%s\", \"peer\": %" PRId64 ", \"open_ns\": %" PRId64
           ", \"receives\": %d, \"source\": %" PRId64 ", \"sends\": %d, \"dest\": %" PRId64
           ", \"tag\": %" PRId64 ", \"is_polling\": %d}\n",
           call.name, call.peer, call.open_ns, call.receives, call.source, call.sends, call.dest,
           call.tag, call.is_polling);
}

int main(int argc, char **argv)
{
    struct recording recording;
    struct reading reading = {.recording = &recording};
    struct view view;

    if (argc < 3)
        return 2;
    view_init(&view, &(struct query){.end_ns = INT64_MAX, .wants_counters = true}, NULL, NULL);
    bool is_read = recording_open(&recording, &argv[1], 1) == 0 &&
                   view_fill(&view, reading_source(&reading)) == 0;
    for (int i = 2; is_read && i < argc; i++)
        print_open_call(&view.store.counters, (int)strtol(argv[i], NULL, 10));
    view_free(&view);
    recording_close(&recording);
    return !is_read;
}
