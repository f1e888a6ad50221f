/* The processes of an operator, by the roles in their titles. */
#include <stdlib.h>

#include "analysis/commands.h"
#include "export/summary/sections.h"

/* Of the time that it lived within the run, in hundredths of a percent. */
static int64_t cpu_share(const struct summary *summary, const struct row *process)
{
    int64_t wall_us = summary->values[F_WALL_S];
    int64_t start_us = max64(0, row_number(process, A_START)) / NS_PER_US;
    int64_t end_ns = row_number(process, A_END);
    int64_t lived_us = end_ns >= 0 ? end_ns / NS_PER_US - start_us : wall_us - start_us;

    lived_us = lived_us > 0 ? min64(lived_us, wall_us) : wall_us;
    return round64(1e4 * (double)max64(0, *row_total(process, M_CPU_TOTAL)) /
                   (double)max64(1, lived_us));
}

static int compare_roles(const void *a, const void *b)
{
    const struct role *first = a, *second = b;
    int order = compare64(second->cpu_us, first->cpu_us);

    return order ? order : strcmp(first->name, second->name);
}

size_t summary_roles(const struct summary *summary, const struct row *op,
                     struct role out[ROLES_MAX])
{
    const struct page *processes = &summary->ledger.pages[BOOK_PROCESSES];
    size_t count = 0;

    for (size_t i = 0; i < processes->count; i++) {
        const struct row *process = processes->rows[i];
        struct role found = {0};
        size_t at = 0;
        if (text_compare(facts_text(process->facts, A_MEMORY_OPERATOR), op->is.name))
            continue;
        span_copy(command_role(process_command(process)), found.name, sizeof found.name);
        while (at < count && strcmp(out[at].name, found.name) != 0)
            at++;
        if (!*found.name || at == ROLES_MAX)
            continue;
        if (at == count)
            out[count++] = found;
        out[at].processes++;
        out[at].cpu_us = add_known(out[at].cpu_us, *row_total(process, M_CPU_TOTAL));
        out[at].busiest = max64(out[at].busiest, cpu_share(summary, process));
    }
    qsort(out, count, sizeof *out, compare_roles);
    return count;
}

void summary_roles_json(const struct summary *summary, const struct row *op, struct encoder *json)
{
    struct role roles[ROLES_MAX];
    size_t count = summary_roles(summary, op, roles);

    encode_begin(json, "roles", false, 0);
    for (size_t i = 0; i < count; i++) {
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", roles[i].name);
        encode_number(json, "processes", roles[i].processes, 0);
        encode_number(json, "cpu_s", roles[i].cpu_us, 6);
        encode_number(json, "busiest_percent", roles[i].busiest, 2);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}
