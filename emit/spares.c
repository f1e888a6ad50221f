#include "emit/spares.h"

#include <sys/mman.h>
#include <unistd.h>

static bool is_finished(struct spare *spare)
{
    uint64_t capacity = spare->bytes - sizeof(struct queue);

    while (spare->checked < spare->end) {
        uint16_t size;
        if (spare->checked % sizeof(uint64_t) ||
            *queue_stamp_at(spare->queue, capacity, spare->checked) != queue_stamp(spare->checked))
            return false;
        queue_copy_out(spare->queue, capacity, spare->checked + offsetof(struct record, size),
                       &size, sizeof size);
        if (size < SHORT_RECORD_BYTES)
            return false;
        spare->checked += size;
    }
    return true;
}

/* The header's page stays, since it is what turns a late writer away. */
static void free_records(const struct spare *spare)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);

    if (spare->bytes > page)
        madvise((char *)spare->queue + page, spare->bytes - page, MADV_REMOVE);
}

void spares_add(struct spares *spares, struct queue *queue, size_t bytes)
{
    struct spare spare = {queue, bytes, .checked = queue->tail};

    spare.end = atomic_fetch_add(&queue->head, QUEUE_SEALED);
    if (spares->count == SPARES_MAX) { /* the address is given up, with nothing behind it */
        (void)mmap(queue, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
        return;
    }
    if (is_finished(&spare))
        free_records(&spare);
    spares->items[spares->count++] = spare;
}

void *spares_take(struct spares *spares, size_t bytes)
{
    for (size_t i = 0; i < spares->count; i++) {
        struct spare *spare = &spares->items[i];
        struct queue *queue = spare->queue;
        if (spare->bytes != bytes || !is_finished(spare))
            continue;
        memmove(spare, spare + 1, (--spares->count - i) * sizeof *spare);
        return queue;
    }
    return NULL;
}
