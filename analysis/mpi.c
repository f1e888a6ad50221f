#include "analysis/mpi.h"

#include <stdlib.h>
#include <string.h>

#include "base/mpi_awaited.h"
#include "base/text.h"

static bool is_in(const struct counter *counter, const char *domain)
{
    return counter->label && strcmp(counter->label->domain, domain) == 0;
}

/* NULL if there is no room for another. */
static struct mpi_call_total *call_of(struct mpi_totals *totals, const struct counter *counter)
{
    struct mpi_call_total added = {0};
    size_t at = 0;

    text_clean(span_from(counter->label->name), added.name, sizeof added.name);
    while (at < totals->call_count && strcmp(totals->calls[at].name, added.name) != 0)
        at++;
    if (at == MPI_CALLS_MAX)
        return NULL;
    if (at == totals->call_count)
        totals->calls[totals->call_count++] = added;
    return &totals->calls[at];
}

static void add_sampled(struct mpi_totals *totals, const struct counter *counter)
{
    struct mpi_call_total *call = call_of(totals, counter);

    totals->untimed = add_saturating(totals->untimed, counter->count);
    totals->sampled_ns = add_saturating(totals->sampled_ns, counter->ns);
    if (call)
        call->untimed = add_saturating(call->untimed, counter->count);
}

static void add_call(struct mpi_totals *totals, const struct counter *counter)
{
    struct mpi_call_total *call = call_of(totals, counter);

    if (!call)
        return;
    call->count = add_saturating(call->count, counter->count);
    call->ns = add_saturating(call->ns, counter->ns);
    call->bytes = add_saturating(call->bytes, counter->bytes);
}

static int compare_calls(const void *first, const void *second)
{
    const struct mpi_call_total *a = first, *b = second;

    return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) : strcmp(a->name, b->name);
}

void mpi_totals_make(struct mpi_totals *totals, const struct counters *counters)
{
    *totals = (struct mpi_totals){.cost_ns = UNKNOWN};
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        const char *domain = counter->label ? counter->label->domain : "";
        bool is_global = counter->label && strcmp(counter->label->name, "Global") == 0;
        totals->ranks += strcmp(domain, "mpi.world") == 0;
        if (is_global && strcmp(domain, "mpi.region") == 0)
            totals->elapsed_ns = add_saturating(totals->elapsed_ns, counter->ns);
        if (is_global && strcmp(domain, "mpi.in_region") == 0)
            totals->mpi_ns = add_saturating(totals->mpi_ns, counter->ns);
        if (is_in(counter, "mpi.call"))
            add_call(totals, counter);
        if (is_in(counter, "mpi.sampled"))
            add_sampled(totals, counter);
        if (is_in(counter, "mpi.cost") && counter->ns)
            totals->cost_ns = add_saturating(max64(0, totals->cost_ns), counter->ns);
    }
    totals->mpi_ns = min64(totals->mpi_ns, totals->elapsed_ns);
    totals->sampled_ns = min64(totals->sampled_ns, totals->mpi_ns);
    totals->cost_ns = min64(totals->cost_ns, totals->elapsed_ns);
    qsort(totals->calls, totals->call_count, sizeof *totals->calls, compare_calls);
}

static int64_t awaited_value(int64_t code)
{
    return code >= AWAITS_FIRST ? code - AWAITS_FIRST : UNKNOWN;
}

static void describe_open_call(const struct counter *counter, struct mpi_open_call *call)
{
    int64_t source = counter->count & ((1 << AWAITS_PEER_BITS) - 1),
            dest = counter->count >> AWAITS_PEER_BITS;
    bool has_one_peer = source == dest || source == AWAITS_NONE || dest == AWAITS_NONE;

    *call =
        (struct mpi_open_call){.peer = has_one_peer ? awaited_value(max64(source, dest)) : UNKNOWN,
                               .open_ns = counter->ns,
                               .receives = source != AWAITS_NONE,
                               .sends = dest != AWAITS_NONE,
                               .source = awaited_value(source),
                               .dest = awaited_value(dest),
                               .tag = awaited_value(counter->bytes),
                               .is_polling = is_in(counter, "mpi.polling")};
    text_clean(span_from(counter->label->name), call->name, sizeof call->name);
}

bool mpi_find_open_call(const struct counters *counters, int pid, struct mpi_open_call *out)
{
    const struct counter *longest = NULL, *polling = NULL;
    int64_t pause_ns = 0;

    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (counter->pid != pid || counter->ns <= 0)
            continue;
        if (is_in(counter, "mpi.open") && (!longest || counter->ns > longest->ns))
            longest = counter;
        if (is_in(counter, "mpi.polling"))
            polling = counter;
        if (is_in(counter, "mpi.polled"))
            pause_ns = counter->ns;
    }
    /* It must have polled for longer than it has paused. */
    if (polling && pause_ns <= min64(MPI_POLL_PAUSE_MAX_NS, polling->ns / 2) &&
        (!longest || polling->ns > longest->ns))
        longest = polling;
    if (longest)
        describe_open_call(longest, out);
    return longest != NULL;
}
