#include "cluster/transfers.h"

#include "base/text.h"

#define LARGE_BYTES_MIN (64 * KIB) /* a smaller one takes its time in latency */
#define LARGE_BYTES_MAX (INT64_C(1) << 40)

static void store(struct transfers *transfers, struct transfer *transfer)
{
    struct times times = transfer->window.times;

    if (transfer->bytes && times.wall_ns)
        database_run(transfers->database,
                     "INSERT INTO rank_transfers VALUES (?1, ?2, ?3, ?4, ?5, 1, ?6, ?7)"
                     " ON CONFLICT (rank, name, group_name, up_to_bytes, overlapped)"
                     " DO UPDATE SET count = count + 1, time_ns = time_ns + ?6, bytes = bytes + ?7",
                     VALUES({transfers->rank}, {.text = transfer->name}, {.text = transfer->group},
                            {INT64_C(1) << (64 - __builtin_clzll((uint64_t)transfer->bytes - 1))},
                            {times.computing_ns > times.wall_ns / 2}, {times.wall_ns},
                            {transfer->bytes}));
    transfer->bytes = 0;
}

void transfers_add(struct transfers *transfers, struct occupancy *occupancy, const char *name,
                   const char *group, int64_t bytes, int64_t end_ns)
{
    struct transfer *transfer = transfers->open;

    if (bytes < LARGE_BYTES_MIN || bytes > LARGE_BYTES_MAX)
        return;
    while (transfer->window.until_ns > occupancy->now_ns)
        if (++transfer == transfers->open + TRANSFERS_AT_ONCE)
            return;
    store(transfers, transfer);
    transfer->window.times = (struct times){0};
    transfer->bytes = bytes;
    text_clean(span_from(name), transfer->name, sizeof transfer->name);
    text_clean(span_from(group), transfer->group, sizeof transfer->group);
    occupancy_open(occupancy, &transfer->window, end_ns);
}

void transfers_finish(struct transfers *transfers)
{
    for (size_t i = 0; i < TRANSFERS_AT_ONCE; i++)
        store(transfers, &transfers->open[i]);
}
