#include "emit/shared_counter.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "api/mssample.h"
#include "base/span.h"
#include "emit/room.h"

enum { FIRST_TABLE_ROWS = 256 };

/* These change under the listeners' mutex. A forked child starts over. */
static int keepers_pid;
static struct keeper {
    int64_t folder_key; /* 0 if this listener gets no counters */
    struct counter_table *table;
} keepers[LISTENERS_MAX];

static void *map_table(int folder, int fd, void *wanted_rows)
{
    uint32_t capacity = *(uint32_t *)wanted_rows;
    size_t bytes = table_bytes(capacity);

    if (!room_claim(folder, fd, 0, bytes, bytes) || flock(fd, LOCK_EX | LOCK_NB))
        return NULL;
    struct counter_table *table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (table == MAP_FAILED)
        return NULL;
    madvise(table, bytes, MADV_DONTFORK);
    table->magic = TABLE_MAGIC;
    table->pid = listeners->pid;
    table->capacity = capacity;
    return table;
}

static struct counter_table *table_with_room(unsigned listener)
{
    struct keeper *keeper = &keepers[listener];
    struct counter_table *full = keeper->table;

    if (!keeper->folder_key || keeper->folder_key != listeners->folder_keys[listener])
        return NULL;
    if (full && full->used < full->capacity)
        return full;
    uint32_t rows =
        full ? (uint32_t)min64(2 * (int64_t)full->capacity, TABLE_ROWS_MAX) : FIRST_TABLE_ROWS;
    struct counter_table *next = listeners_share(listener, map_table, &rows);
    if (next)
        return keeper->table = next;
    if (full)
        full->refused++;
    keeper->folder_key = 0; /* or each new row would try for a file again */
    return NULL;
}

bool shared_counters_open(void)
{
    unsigned open = listeners_open();

    if (!open)
        return false;
    pthread_mutex_lock(&listeners->mutex);
    for (unsigned i = 0; i < LISTENERS_MAX && keepers_pid != listeners->pid; i++)
        keepers[i] = (struct keeper){open & 1U << i ? listeners->folder_keys[i] : 0, NULL};
    keepers_pid = listeners->pid;
    pthread_mutex_unlock(&listeners->mutex);
    return true;
}

void shared_counter_make(struct shared_counter *counter, const char *domain, const char *name,
                         int64_t id)
{
    int saved_errno = errno;
    int cancel_state;

    counter->row_count = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&listeners->mutex);
    for (unsigned i = 0; i < LISTENERS_MAX; i++) {
        struct counter_table *table = table_with_room(i);
        if (!table)
            continue;
        struct table_row *row = &table->rows[table->used];
        row->id = id;
        span_copy(span_from(domain), row->domain, sizeof row->domain);
        span_copy(span_from(name), row->name, sizeof row->name);
        table->used++;
        counter->rows[counter->row_count++] = row;
    }
    pthread_mutex_unlock(&listeners->mutex);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

void shared_counters_refuse(void)
{
    pthread_mutex_lock(&listeners->mutex);
    for (unsigned i = 0; i < LISTENERS_MAX; i++)
        if (keepers[i].table)
            keepers[i].table->refused++;
    pthread_mutex_unlock(&listeners->mutex);
}

void shared_counter_note(const char *domain, const char *name, int64_t id, int64_t count)
{
    struct shared_counter counter;

    shared_counter_make(&counter, domain, name, id);
    shared_counter_add(&counter, count, 0, 0);
}

int mss_note(const char *domain, const char *name, int64_t id)
{
    if (shared_counters_open())
        shared_counter_note(domain ? domain : "", name ? name : "", id, 1);
    return 0;
}
