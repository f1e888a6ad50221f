#include "emit/mpi_regions.h"

#include <stdlib.h>

/* Names that differ only past what a row holds are one region. */
static int64_t key_of(const char *name, char cut[TABLE_NAME_MAX + 1])
{
    size_t len = strnlen(name, TABLE_NAME_MAX);

    memcpy(cut, name, len);
    cut[len] = '\0';
    return intmap_text_key(cut);
}

struct mpi_region *mpi_regions_find(const struct mpi_regions *regions, const char *name)
{
    char cut[TABLE_NAME_MAX + 1];

    return intmap_get(&regions->by_name, key_of(name, cut));
}

static struct mpi_region *make(struct mpi_regions *regions, const char *name)
{
    struct mpi_region *region =
        regions->by_name.count < MPI_REGIONS_MAX ? calloc(1, sizeof *region) : NULL;

    if (!region || !intmap_put(&regions->by_name, key_of(name, region->name), region)) {
        free(region);
        shared_counters_refuse();
        return NULL;
    }
    shared_counter_make(&region->elapsed, "mpi.region", region->name, UNKNOWN);
    shared_counter_make(&region->in_mpi, "mpi.in_region", region->name, UNKNOWN);
    return region;
}

static struct mpi_figures process_figures(const struct mpi_regions *regions, int64_t now_ns)
{
    return (struct mpi_figures){0, now_ns, mpi_regions_time_in_mpi(regions, now_ns),
                                regions->calls};
}

struct mpi_region *mpi_regions_begin(struct mpi_regions *regions, const char *name, int64_t now_ns)
{
    struct mpi_region *region = mpi_regions_find(regions, name);

    if (!region && !(region = make(regions, name)))
        return NULL;
    shared_counter_add(&region->elapsed, 1, 0, 0);
    region->entries++;
    if (region->openers++)
        return region;
    region->origin = process_figures(regions, now_ns);
    region->next_open = regions->open;
    regions->open = region;
    shared_counter_start(&region->elapsed, now_ns);
    if (regions->threads_in_mpi)
        shared_counter_start(&region->in_mpi, now_ns);
    return region;
}

struct mpi_figures mpi_regions_read(const struct mpi_regions *regions,
                                    const struct mpi_region *region, int64_t now_ns)
{
    struct mpi_figures sum = region->before;
    struct mpi_figures now = process_figures(regions, now_ns);

    if (!region->openers)
        return sum;
    sum.entries += region->entries;
    sum.elapsed_ns += now.elapsed_ns - region->origin.elapsed_ns;
    sum.mpi_ns += now.mpi_ns - region->origin.mpi_ns;
    sum.calls += now.calls - region->origin.calls;
    return sum;
}

void mpi_regions_end(struct mpi_regions *regions, struct mpi_region *region, bool is_cancelled,
                     int64_t now_ns)
{
    region->entries -= is_cancelled;
    shared_counter_add(&region->elapsed, -(int64_t)is_cancelled, 0, 0);
    if (region->openers > 1) {
        region->openers--;
        return;
    }
    struct mpi_figures sum = mpi_regions_read(regions, region, now_ns);
    struct mpi_region **link = &regions->open;

    while (*link != region)
        link = &(*link)->next_open;
    *link = region->next_open;
    if (regions->threads_in_mpi)
        shared_counter_stop(&region->in_mpi, now_ns);
    shared_counter_stop(&region->elapsed, now_ns);
    if (region->entries) {
        region->before = sum;
    } else { /* all were cancelled */
        shared_counter_add(&region->in_mpi, region->before.calls - sum.calls,
                           region->before.mpi_ns - sum.mpi_ns, 0);
        shared_counter_add(&region->elapsed, 0, region->before.elapsed_ns - sum.elapsed_ns, 0);
    }
    region->entries = region->openers = 0;
}
