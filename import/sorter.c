#include "import/sorter.h"

#include <stdlib.h>

#include "base/error.h"

enum { BATCH_BYTES = 8 << 20, BLOCK_BYTES = 8 << 10 };

/* Packed spans: each is its struct, and then its texts. */
struct block {
    size_t len;
    char bytes[BLOCK_BYTES];
};

/* A sorted batch in the spool, and how far it has been merged. */
struct batch {
    struct link link;
    int64_t at, end;
    size_t used;
    struct block block;
};

/* Returns its packed size. */
static size_t unpack(const char *bytes, struct foreign_span *span)
{
    memcpy(span, bytes, sizeof *span);
    span->domain.at = bytes + sizeof *span;
    span->name.at = span->domain.at + span->domain.len;
    return sizeof *span + span->domain.len + span->name.len;
}

static void write_block(struct sorter *sorter, struct block *block)
{
    spool_add(&sorter->spool, block, offsetof(struct block, bytes) + block->len);
    block->len = 0;
}

static int write_batch(struct sorter *sorter)
{
    struct batch *batch = calloc(1, sizeof *batch);
    struct foreign_span span;

    if (!batch)
        return error_no_memory();
    list_append(&sorter->batches, &batch->link);
    batch->at = spool_size(&sorter->spool);
    qsort(sorter->order, sorter->count, sizeof *sorter->order, heap_compare);
    for (size_t i = 0; i < sorter->count; i++) {
        const char *packed = sorter->batch.data + sorter->order[i].keys[2];
        size_t size = unpack(packed, &span);
        if (batch->block.len + size > BLOCK_BYTES)
            write_block(sorter, &batch->block);
        memcpy(batch->block.bytes + batch->block.len, packed, size);
        batch->block.len += size;
    }
    write_block(sorter, &batch->block);
    batch->end = spool_size(&sorter->spool);
    buffer_reset(&sorter->batch);
    sorter->count = 0;
    return sorter->spool.status;
}

int sorter_add(struct sorter *sorter, const struct foreign_span *span)
{
    enum { TEXT_MAX = LABEL_TEXT_MAX + 4 }; /* so that a label cuts it at a whole character */
    struct foreign_span cut = *span;
    struct heap_entry entry = {{span->start_ns, -span->end_ns, (int64_t)sorter->batch.len}};

    if (!ARRAY_APPEND(sorter->order, sorter->count, sorter->capacity, entry))
        return error_no_memory();
    cut.domain.len = (size_t)min64((int64_t)cut.domain.len, TEXT_MAX);
    cut.name.len = (size_t)min64((int64_t)cut.name.len, TEXT_MAX);
    buffer_add(&sorter->batch, &cut, sizeof cut);
    buffer_add(&sorter->batch, cut.domain.at, cut.domain.len);
    buffer_add(&sorter->batch, cut.name.at, cut.name.len);
    if (sorter->batch.failed)
        return error_no_memory();
    return sorter->batch.len < BATCH_BYTES ? 0 : write_batch(sorter);
}

/* Queues the batch by its next span, if it has one. */
static int requeue(struct sorter *sorter, struct batch *batch)
{
    struct foreign_span span;

    if (batch->used == batch->block.len) {
        if (batch->at == batch->end)
            return 0;
        if (!spool_read(&sorter->spool, batch->at, &batch->block, sizeof batch->block))
            return sorter->spool.status;
        batch->at += (int64_t)(offsetof(struct block, bytes) + batch->block.len);
        batch->used = 0;
    }
    unpack(batch->block.bytes + batch->used, &span);
    struct heap_entry entry = {{span.start_ns, -span.end_ns, batch->end}, batch};
    return heap_push(&sorter->next, entry) ? 0 : error_no_memory();
}

static void free_batch(struct sorter *sorter)
{
    buffer_free(&sorter->batch);
    free(sorter->order);
    sorter->order = NULL;
}

int sorter_finish(struct sorter *sorter)
{
    int status = sorter->count ? write_batch(sorter) : 0;

    free_batch(sorter);
    LIST_EACH (struct batch, batch, &sorter->batches, link)
        status = status ? status : requeue(sorter, batch);
    return status;
}

int sorter_next(struct sorter *sorter, struct foreign_span *span)
{
    int status = sorter->taken ? requeue(sorter, sorter->taken) : 0;
    struct batch *batch = sorter->taken = heap_pop(&sorter->next);

    if (status || !batch)
        return status;
    batch->used += unpack(batch->block.bytes + batch->used, span);
    return 1;
}

void sorter_free(struct sorter *sorter)
{
    free_batch(sorter);
    LIST_EACH_SAFE (struct batch, batch, &sorter->batches, link)
        free(batch);
    free(sorter->next.entries);
    spool_free(&sorter->spool);
}
