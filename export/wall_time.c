#include "export/wall_time.h"

#include "base/text.h"
#include "export/code.h"

static void encode_through(const char *list, struct encoder *encoder)
{
    struct span rest = span_or_empty(list), item;
    char name[ENTITY_NAME_MAX + 1];
    size_t count = 0;

    for (struct span all = rest; fact_next_item(&all, &item);)
        count++;
    encode_begin(encoder, "through", false, count);
    while (fact_next_item(&rest, &item)) {
        text_clean(item, name, sizeof name);
        encoder->as->text(encoder, name);
    }
    encoder->as->end(encoder, false);
}

void wall_time_encode(const struct wait_rows *rows, const struct explanations *explanations,
                      struct encoder *encoder)
{
    enum { KEYS = 7 };

    if (!rows->is_known) {
        encode_text(encoder, "wall_time", NULL);
        return;
    }
    encode_begin(encoder, "wall_time", false, rows->count);
    for (const struct wait_row *row = rows->items; row && row < rows->items + rows->count; row++) {
        encode_begin(encoder, NULL, true, KEYS + (explanations != NULL));
        encode_number(encoder, "wall_s", row->us, 6);
        encode_number(encoder, "percent", round64(1e4 * (double)row->us / (double)rows->total_us),
                      2);
        encode_text(encoder, "state", wait_kinds[row->state].name);
        encode_text(encoder, "operator", row->operator_name);
        encode_text(encoder, "on", row->on);
        encode_through(row->through, encoder);
        encode_flag(encoder, "inferred", row->is_inferred);
        if (explanations)
            functions_encode(explanations->is_known ? &explanations->of_wall_time[row - rows->items]
                                                    : NULL,
                             &explanations->calls, encoder);
        encoder->as->end(encoder, true);
    }
    encoder->as->end(encoder, false);
}
