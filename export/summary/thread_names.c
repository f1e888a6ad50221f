/* The threads of an operator that Python has names for, with their numbers folded. */
#include <ctype.h>

#include "export/summary/sections.h"

/* "ThreadPoolExecutor-0_3" to "ThreadPoolExecutor", and "Thread-1 (fetch)" to "Thread (fetch)". */
static void fold(const char *name, char out[THREAD_NAME_MAX])
{
    size_t len = 0;

    while (*name && len + 1 < THREAD_NAME_MAX) {
        size_t digits = strchr("-_#", *name) ? strspn(name + 1, "0123456789") : 0;
        if (len && digits && !isalpha((unsigned char)name[1 + digits]))
            name += 1 + digits;
        else
            out[len++] = *name++;
    }
    out[len] = '\0';
}

size_t summary_thread_names(const struct summary *summary, const struct row *op,
                            struct thread_name out[THREAD_NAMES_MAX])
{
    const struct page *threads = &summary->ledger.pages[BOOK_THREADS];
    size_t count = 0;

    for (size_t i = 0; i < threads->count; i++) {
        const struct row *thread = threads->rows[i];
        const char *name = facts_text(thread->facts, A_PYTHON_NAME);
        struct thread_name found = {0};
        char folded[THREAD_NAME_MAX];
        size_t at = 0;
        if (!name || text_compare(facts_text(thread->facts, A_OPERATOR), op->is.name))
            continue;
        fold(name, folded);
        text_clean(span_from(folded), found.name, sizeof found.name);
        while (at < count && strcmp(out[at].name, found.name) != 0)
            at++;
        if (at == THREAD_NAMES_MAX)
            continue;
        if (at == count)
            out[count++] = found;
        out[at].threads++;
        out[at].cpu_us = add_known(out[at].cpu_us, *row_total(thread, M_CPU_TOTAL));
    }
    for (size_t i = 1; i < count; i++) {
        for (size_t at = i; at && out[at].cpu_us > out[at - 1].cpu_us; at--) {
            struct thread_name moved = out[at];
            out[at] = out[at - 1];
            out[at - 1] = moved;
        }
    }
    return count;
}

void summary_thread_names_json(const struct summary *summary, const struct row *op,
                               struct encoder *json)
{
    struct thread_name names[THREAD_NAMES_MAX];
    size_t count = summary_thread_names(summary, op, names);

    if (!summary->explanations.is_known) {
        encode_text(json, "python_threads", NULL);
        return;
    }
    encode_begin(json, "python_threads", false, 0);
    for (size_t i = 0; i < count; i++) {
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", names[i].name);
        encode_number(json, "threads", names[i].threads, 0);
        encode_number(json, "cpu_s", names[i].cpu_us, 6);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}
