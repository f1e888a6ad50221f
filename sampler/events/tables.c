/* Copies the job's tables of counters into the store. */
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "emit/counter_table.h"
#include "sampler/events/internal.h"

#define VALUE_MAX (INT64_MAX / 4)

struct followed {
    struct link link;
    int fd, pid; /* `fd` is -1 once `table` is a copy on the heap */
    struct counter_table *table;
    uint32_t capacity, known;
    int64_t ended_ns;  /* when it was found to have, or 0 */
    uint32_t places[]; /* of the known rows, among the store's counters */
};

/* Touching the mapping of a file that was cut would be a SIGBUS. */
static bool holds_rows(int fd, uint32_t capacity)
{
    struct stat file;

    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
           (size_t)file.st_size >= table_bytes(capacity);
}

static int64_t find_end(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ? clock_now_ns() : 0;
}

bool tables_adopt(struct tick *tick, int fd)
{
    struct counter_table header;

    if (!holds_rows(fd, 0) || pread(fd, &header, sizeof header, 0) != sizeof header ||
        header.magic != TABLE_MAGIC || header.capacity > TABLE_ROWS_MAX ||
        !holds_rows(fd, header.capacity))
        return false;
    struct followed *followed = malloc(sizeof *followed + header.capacity * sizeof(uint32_t));
    void *table =
        followed ? mmap(NULL, table_bytes(header.capacity), PROT_READ, MAP_SHARED, fd, 0) : NULL;
    if (!followed || table == MAP_FAILED) {
        free(followed);
        return false;
    }
    madvise(table, table_bytes(header.capacity), MADV_DONTFORK);
    *followed = (struct followed){.fd = fd,
                                  .pid = (int)max64(0, header.pid),
                                  .table = table,
                                  .capacity = header.capacity,
                                  .ended_ns = find_end(fd)};
    list_append(&collector_of(tick)->tables, &followed->link);
    tick->files.held++;
    return true;
}

static void let_file_go(struct tick *tick, struct followed *followed)
{
    munmap(followed->table, table_bytes(followed->capacity));
    events_folder_let_go(&collector_of(tick)->folder, followed->fd);
    followed->fd = -1;
    tick->files.held--;
}

/* If this fails, the file stays until the next sample. */
static void move_to_heap(struct tick *tick, struct followed *followed)
{
    if (!holds_rows(followed->fd, followed->capacity))
        return;
    uint32_t rows = (uint32_t)clamp64(followed->table->used, followed->known, followed->capacity);
    struct counter_table *copy = aligned_alloc(_Alignof(struct counter_table), table_bytes(rows));

    if (!copy)
        return;
    memcpy(copy, followed->table, table_bytes(rows));
    let_file_go(tick, followed);
    followed->table = copy;
    followed->capacity = rows;
}

void tables_check_ends(struct tick *tick)
{
    LIST_EACH (struct followed, followed, &collector_of(tick)->tables, link) {
        if (followed->fd < 0)
            continue;
        followed->ended_ns = followed->ended_ns ? followed->ended_ns : find_end(followed->fd);
        if (followed->ended_ns)
            move_to_heap(tick, followed);
    }
}

static bool learn_row(struct tick *tick, struct followed *followed)
{
    const struct table_row *row = &followed->table->rows[followed->known];
    struct counters *counters = &tick->store->counters;
    char domain[TABLE_DOMAIN_MAX + 1] = "", name[TABLE_NAME_MAX + 1] = "";

    memcpy(domain, row->domain, TABLE_DOMAIN_MAX);
    memcpy(name, row->name, TABLE_NAME_MAX);
    struct counter counter = {.label = labels_get(&collector_of(tick)->arrivals.labels,
                                                  span_from(domain), span_from(name)),
                              .id = clamp64(row->id, UNKNOWN, VALUE_MAX),
                              .changed_at = store_newest(tick->store),
                              .pid = followed->pid};
    if (!counter.label || !counters_put(counters, counters->count, &counter))
        return false;
    followed->places[followed->known++] = (uint32_t)counters->count - 1;
    return true;
}

static void copy_row(const struct tick *tick, const struct table_row *row, struct counter *counter,
                     int64_t now_ns)
{
    int64_t count = clamp64(row->count, 0, VALUE_MAX);
    int64_t bytes = clamp64(row->bytes, 0, VALUE_MAX);
    int64_t ns = row->ns;

    ns = clamp64(ns < 0 ? ns + TABLE_RUNNING + now_ns : ns, 0, VALUE_MAX);
    if (count == counter->count && ns == counter->ns && bytes == counter->bytes)
        return;
    counter->count = count;
    counter->ns = ns;
    counter->bytes = bytes;
    counter->changed_at = store_newest(tick->store);
}

static void release(struct tick *tick, struct followed *followed)
{
    if (followed->fd >= 0)
        let_file_go(tick, followed);
    else
        free(followed->table);
    list_remove(&collector_of(tick)->tables, &followed->link);
    free(followed);
}

static void warn_of_loss(struct tick *tick)
{
    tick_warn(tick, "MPI totals are incomplete: some found no room, or their file was damaged");
}

void tables_append(struct tick *tick)
{
    LIST_EACH_SAFE (struct followed, followed, &collector_of(tick)->tables, link) {
        if (followed->fd >= 0 && !holds_rows(followed->fd, followed->capacity)) {
            warn_of_loss(tick);
            release(tick, followed);
            continue;
        }
        /* Not the tick's time, which may be before a running row's start. */
        int64_t now_ns = followed->ended_ns ? followed->ended_ns : clock_now_ns();
        int64_t used = min64(followed->table->used, followed->capacity);

        while (followed->known < used && learn_row(tick, followed))
            continue;
        if (followed->known < used || followed->table->refused)
            warn_of_loss(tick);
        for (uint32_t i = 0; i < followed->known; i++)
            copy_row(tick, &followed->table->rows[i],
                     &tick->store->counters.items[followed->places[i]], now_ns);
        if (followed->ended_ns)
            release(tick, followed);
    }
}

void tables_close(struct tick *tick)
{
    LIST_EACH_SAFE (struct followed, followed, &collector_of(tick)->tables, link)
        release(tick, followed);
}
