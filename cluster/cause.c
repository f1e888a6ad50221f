/* Why a rank is slow: whatever it has more of than the fastest, enough to explain its delay. */
#include "cluster/report.h"

#define MAJOR_FAULT_NS (200 * NS_PER_US) /* a guess, at a quick disk */

/* Over the time in which the rank worked. UNKNOWN where it was not measured. */
struct usage {
    int64_t cpu_ns, wait_ns, throttled_ns, faults, swap_bytes;
    int64_t useful_ns, communication_ns, kernel_ns;
};

struct suspect {
    struct usage own, fastest;
    int64_t rank, fastest_rank, delay_ns;
};

static struct usage usage_of(struct database *database, int64_t rank)
{
    struct usage usage = {0};
    sqlite3_stmt *row = database_query(
        database,
        "SELECT usage.cpu_ns, usage.wait_ns, throttled_ns, faults, swap_bytes, useful_ns,"
        " communication_ns, kernel_ns"
        " FROM ranks JOIN members USING (rank) LEFT JOIN usage USING (rank) WHERE rank = ?",
        VALUES({rank}));

    while (database_next(database, row))
        usage = (struct usage){cell_number(row, 0), cell_number(row, 1), cell_number(row, 2),
                               cell_number(row, 3), cell_number(row, 4), cell_number(row, 5),
                               cell_number(row, 6), cell_number(row, 7)};
    return usage;
}

static int64_t excess(int64_t own, int64_t fastest)
{
    return max64(0, own - max64(0, fastest));
}

static double running_share(const struct usage *usage)
{
    return usage->cpu_ns > 0 && usage->wait_ns > 0
               ? (double)usage->cpu_ns / ((double)usage->cpu_ns + (double)usage->wait_ns)
               : 1;
}

static int64_t awake_ns(const struct usage *usage)
{
    return add_known(usage->cpu_ns, usage->wait_ns);
}

/* Ranks spin while they wait, unless they were awake too little for that. */
static int64_t working_ns(const struct usage *usage)
{
    bool spins = awake_ns(usage) >= usage->communication_ns / 10 * 9;

    return excess(awake_ns(usage), spins ? usage->communication_ns : 0);
}

/* On a full machine, more work also means more queueing. Only a worse share of a CPU counts. What
 * the fastest queued while it spun is no part of its work. */
static int64_t lost_to_queueing(const struct suspect *suspect)
{
    const struct usage *own = &suspect->own, *fastest = &suspect->fastest;
    double lost = 1 - running_share(own) / running_share(fastest);
    int64_t common_ns = round64((1 - running_share(fastest)) * (double)working_ns(fastest));

    return lost <= 0 ? 0
                     : min64(round64(lost * (double)max64(0, own->useful_ns)),
                             excess(own->wait_ns, common_ns));
}

/* More work would show as more time awake than the fastest needs for its own. */
static bool sleeps_through_delay(const struct suspect *suspect)
{
    const struct usage *own = &suspect->own;
    int64_t half_ns = suspect->delay_ns / 2, common_ns = working_ns(&suspect->fastest);

    return awake_ns(own) < half_ns || (excess(awake_ns(own), common_ns) < half_ns &&
                                       excess(own->useful_ns, awake_ns(own)) > half_ns);
}

static const char *find_hindrance(const struct suspect *suspect, struct buffer *out)
{
    const struct usage *own = &suspect->own, *fastest = &suspect->fastest;

    if (own->swap_bytes > 0 &&
        excess(own->faults, fastest->faults) > suspect->delay_ns / 4 / MAJOR_FAULT_NS) {
        buffer_printf(out, "it is swapping, with %s in swap and %s major faults",
                      text_bytes(own->swap_bytes).text, text_fixed(own->faults, 0).text);
        return "swapping";
    }
    if (excess(own->throttled_ns, fastest->throttled_ns) > suspect->delay_ns / 3) {
        buffer_printf(out, "its CPU quota throttled it for %s",
                      text_duration(own->throttled_ns).text);
        return "cpu_throttled";
    }
    if (lost_to_queueing(suspect) > suspect->delay_ns / 2) {
        buffer_printf(out,
                      "it is starved of CPU, and got %s%% of what it wanted against rank %d's %s%%",
                      text_decimal(100 * running_share(own), 0).text, (int)suspect->fastest_rank,
                      text_decimal(100 * running_share(fastest), 0).text);
        return "cpu_starved";
    }
    return NULL;
}

/* NULL if nothing tells. */
static const char *find_cause(const struct suspect *suspect, struct buffer *out)
{
    const struct usage *own = &suspect->own, *fastest = &suspect->fastest;
    int64_t half_ns = suspect->delay_ns / 2;
    const char *cause;

    if (excess(own->useful_ns, fastest->useful_ns) < half_ns / 2 &&
        own->communication_ns > half_ns &&
        excess(fastest->communication_ns, own->communication_ns) < half_ns / 2 &&
        excess(own->kernel_ns, fastest->kernel_ns) < half_ns) {
        buffer_add_text(out, "it is itself held up by other communication");
        return "held_up";
    }
    if (excess(own->kernel_ns, fastest->kernel_ns) > half_ns) {
        buffer_printf(out,
                      "its device has more work, or is slower: %s of kernels against rank %d's %s",
                      text_duration(own->kernel_ns).text, (int)suspect->fastest_rank,
                      text_duration(fastest->kernel_ns).text);
        return "more_work";
    }
    if ((cause = find_hindrance(suspect, out)))
        return cause;
    if (own->cpu_ns < 0) {
        buffer_add_text(out, "its recording has no samples to say why");
        return NULL;
    }
    if (sleeps_through_delay(suspect)) {
        buffer_printf(out, "it sleeps, on I/O, a lock or a timer, and used only %s of CPU in %s",
                      text_duration(own->cpu_ns).text, text_duration(own->useful_ns).text);
        return "blocked";
    }
    buffer_printf(out, "it has more work or a slower core, %s against rank %d's %s",
                  text_duration(own->useful_ns).text, (int)suspect->fastest_rank,
                  text_duration(fastest->useful_ns).text);
    return "more_work";
}

static void explain(struct database *database, sqlite3_stmt *row, struct buffer *text)
{
    struct suspect suspect = {.rank = cell_number(row, 0),
                              .fastest_rank = cell_number(row, 1),
                              .delay_ns = cell_number(row, 2)};
    const char *host = cell_text(row, 3);

    suspect.own = usage_of(database, suspect.rank);
    suspect.fastest = usage_of(database, suspect.fastest_rank);
    buffer_reset(text);
    buffer_printf(text, "Rank %d%s%s is slow: ", (int)suspect.rank, *host ? " on " : "", host);
    const char *cause = find_cause(&suspect, text);
    buffer_add_char(text, '.');
    database_run(database, "INSERT INTO causes VALUES (?, ?, ?)",
                 VALUES({suspect.rank}, {UNKNOWN, cause}, {.text = buffer_text(text)}));
}

void causes_explain(struct cluster *cluster)
{
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database, "SELECT rank, fastest, delay_ns, host FROM slow_ranks JOIN members USING (rank)",
        NULL);
    struct buffer text = {0};

    while (database_next(database, row) && !text.failed)
        explain(database, row, &text);
    /* Where the rank that makes a group's delay is named, one that only passes it on adds nothing.
     */
    database_script(database,
                    "DELETE FROM causes WHERE cause = 'held_up' AND rank IN ("
                    " SELECT rank FROM slow_ranks WHERE group_name IN (SELECT group_name"
                    " FROM slow_groups JOIN causes USING (rank) WHERE cause IS NOT 'held_up'))");
    if (text.failed)
        database_fail(database, error_no_memory());
    buffer_free(&text);
}
