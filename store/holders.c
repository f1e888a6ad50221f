#include "store/holders.h"

#include <inttypes.h>

#include "base/text.h"

void holders_offer(struct holders *holders, const struct identity *process,
                   const char *operator_name, int64_t bytes)
{
    size_t place = holders->count;

    while (place && holders->items[place - 1].bytes < bytes)
        place--;
    if (bytes <= 0 || place == HOLDERS_MAX)
        return;
    holders->count += holders->count < HOLDERS_MAX;
    struct holder *holder = &holders->items[place];
    memmove(holder + 1, holder, (holders->count - 1 - place) * sizeof *holder);
    *holder = (struct holder){process->uid, process->id, bytes};
    text_clean(span_from(process->name), holder->name, sizeof holder->name);
    if (operator_name)
        text_clean(span_from(operator_name), holder->operator_name, sizeof holder->operator_name);
}

void holders_store(const struct holders *holders, struct store *store, struct entity *tree)
{
    struct buffer list = {0};

    for (const struct holder *each = holders->items; each < holders->items + holders->count;
         each++) {
        buffer_printf(&list, "%" PRId64 " %" PRId64 " %" PRId64 "%c", each->uid, each->pid,
                      each->bytes, FACT_ITEM_END);
        fact_add_item(&list, span_from(each->name));
        fact_add_item(&list, span_from(each->operator_name));
    }
    store->pool.failures += list.failed;
    store_set_fact(store, tree, A_PEAK_HOLDERS, UNKNOWN,
                   list.failed ? (struct span){0} : buffer_span(&list));
    buffer_free(&list);
}

void holders_load(struct holders *holders, const struct entity *tree)
{
    const char *text = facts_text(tree->facts, A_PEAK_HOLDERS);
    struct span list = span_or_empty(text), numbers, name, operator_name;

    for (holders->count = 0; holders->count < HOLDERS_MAX; holders->count++) {
        struct holder *holder = &holders->items[holders->count];
        if (!fact_next_item(&list, &numbers) || !fact_next_item(&list, &name) ||
            !fact_next_item(&list, &operator_name) ||
            !span_to_int(span_next_word(&numbers), &holder->uid) ||
            !span_to_int(span_next_word(&numbers), &holder->pid) ||
            !span_to_int(span_next_word(&numbers), &holder->bytes))
            return;
        text_clean(name, holder->name, sizeof holder->name);
        text_clean(operator_name, holder->operator_name, sizeof holder->operator_name);
    }
}
