#include "cluster/intake.h"

/* A counter's parameters are ?1 rank, ?2 name, ?3 id, ?4 count, ?5 ns and ?6 bytes. Rows with one
 * key add up. */
static const char add_size[] =
    "INSERT INTO sizes VALUES (?1, iif(?2 = '', 'message', ?2), coalesce(?3, 0), ?4, ?6)"
    " ON CONFLICT (rank, kind, up_to_bytes) DO UPDATE SET count = count + ?4, bytes = bytes + ?6";

#define ADD_UP " DO UPDATE SET count = count + ?4, time_ns = time_ns + ?5, bytes = bytes + ?6"

static const struct {
    const char *domain, *sql;
} rules[] = {
    {"mpi.world", "UPDATE ranks SET mpi = ?2, finalized = coalesce(finalized, 0) WHERE rank = ?1"},
    {"mpi.finalized", "UPDATE ranks SET finalized = ?4 > 0 WHERE rank = ?1"},
    {"mpi.region",
     "INSERT INTO regions (rank, name, count, elapsed_ns) VALUES (?1, ?2, ?4, ?5)"
     " ON CONFLICT (rank, name) DO UPDATE SET count = count + ?4, elapsed_ns = elapsed_ns + ?5"},
    {"mpi.in_region",
     "INSERT INTO regions (rank, name, communication_ns) VALUES (?1, ?2, ?5)"
     " ON CONFLICT (rank, name) DO UPDATE SET communication_ns = communication_ns + ?5"},
    {"mpi.unclosed",
     "UPDATE ranks SET unclosed_regions = coalesce(unclosed_regions, 0) + 1 WHERE rank = ?1"},
    {"mpi.call", "INSERT INTO operations SELECT ?1, ?2, ?4, ?5, ?6 WHERE ?4 > 0 OR ?5 > 0"
                 " ON CONFLICT (rank, name)" ADD_UP},
    {"mpi.peer", "INSERT INTO peers SELECT ?1, ?3, 0, ?4, ?5, ?6 WHERE ?3 IS NOT NULL"
                 " ON CONFLICT (rank, peer, fetched)" ADD_UP},
    {"mpi.fetched", "INSERT INTO peers SELECT ?1, ?3, 1, ?4, ?5, ?6 WHERE ?3 IS NOT NULL"
                    " ON CONFLICT (rank, peer, fetched)" ADD_UP},
    {"mpi.size", add_size},
    {"mpi.sampled",
     "INSERT INTO rank_sampling (rank, sampled_mpi_ns) SELECT ?1, ?5 WHERE ?4 > 0"
     " ON CONFLICT (rank) DO UPDATE SET sampled_mpi_ns = coalesce(sampled_mpi_ns, 0) + ?5"},
    {"cuda.device", "INSERT OR IGNORE INTO devices VALUES (?1, nullif(?2, ''), ?3, NULL)"},
};

void totals_store(struct database *database, const struct candidate *candidate,
                  struct intake *intakes, const struct counters *counters)
{
    for (size_t place = 0; place < counters->count; place++) {
        const struct counter *counter = &counters->items[place];
        struct intake *intake = counter->label ? intake_of(candidate, intakes, counter->pid) : NULL;

        for (size_t i = 0; intake && i < COUNT_OF(rules); i++)
            if (strcmp(counter->label->domain, rules[i].domain) == 0)
                database_run(database, rules[i].sql,
                             VALUES({intake->member->rank}, {.text = counter->label->name},
                                    {counter->id}, {counter->count}, {counter->ns},
                                    {counter->bytes}));
        if (intake && strcmp(counter->label->domain, "mpi.world") == 0)
            intake->is_mpi = true;
    }
}

void totals_add_size(struct database *database, int64_t rank, int64_t up_to_bytes, int64_t count,
                     int64_t bytes)
{
    database_run(database, add_size,
                 VALUES({rank}, {.text = "marked"}, {up_to_bytes}, {count}, {0}, {bytes}));
}
