/* The buffers that CUPTI fills. It asks for them and hands them back in any thread, the program's
 * too, so that takes no lock and leaves all work to the courier. */
#include <stdatomic.h>
#include <stdlib.h>

#include "internal.h"

/* CUPTI keeps a buffer until all its work has finished, so small ones come back sooner. Past
 * 64 MiB, it is refused more, and counts the records that it drops. */
enum { BUFFER_BYTES = 128 * 1024, BUFFERS_MAX = 512 };

static struct slot {
    uint8_t *_Atomic buffer; /* NULL if the slot is free */
    size_t len;
    struct slot *next;
} slots[BUFFERS_MAX];

static struct slot *_Atomic newest_returned;
static atomic_int lent;

static struct slot *find_slot(const uint8_t *buffer)
{
    for (size_t i = 0; i < BUFFERS_MAX; i++)
        if (slots[i].buffer == buffer)
            return &slots[i];
    return NULL;
}

void buffers_lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    uint8_t *made = NULL;

    *buffer = NULL;
    *size = *max_records = 0;
    for (struct slot *slot; (slot = find_slot(NULL)) && (made || (made = malloc(BUFFER_BYTES)));) {
        uint8_t *none = NULL;
        if (atomic_compare_exchange_strong(&slot->buffer, &none, made)) {
            lent++;
            *buffer = made;
            *size = BUFFER_BYTES;
            return;
        }
    }
    free(made);
}

void buffers_take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t len)
{
    struct slot *slot = buffer ? find_slot(buffer) : NULL;

    (void)context, (void)stream, (void)size;
    if (!slot)
        return;
    struct slot *before = newest_returned;
    slot->len = len < BUFFER_BYTES ? len : BUFFER_BYTES;
    do
        slot->next = before;
    while (!atomic_compare_exchange_weak(&newest_returned, &before, slot));
    lent--;
}

bool buffers_are_lent(void)
{
    return lent > 0;
}

void buffers_read(void (*read)(uint8_t *buffer, size_t len))
{
    struct slot *oldest = NULL, *next;

    for (struct slot *slot = atomic_exchange(&newest_returned, NULL); slot; slot = next) {
        next = slot->next;
        slot->next = oldest;
        oldest = slot;
    }
    for (struct slot *slot = oldest; slot; slot = next) {
        next = slot->next;
        read(slot->buffer, slot->len);
        free(atomic_exchange(&slot->buffer, NULL));
    }
}
