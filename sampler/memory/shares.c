/* Each process's share of the pages that the tree holds. */
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "sampler/memory/internal.h"

/* A reading stalls the target's mmap and munmap for about 11 ms per GiB resident. */
#define TOO_LARGE_BYTES (2 * GIB)
#define FAMILIAR_FACTOR 10

static bool is_too_large(const struct tick *tick, const struct process *process)
{
    return tick->config->pss == PSS_AUTO && memory_rss(memory_of(process)) > TOO_LARGE_BYTES;
}

static bool is_blind(const struct tick *tick, const struct process *process)
{
    return tick->config->pss == PSS_OFF || memory_of(process)->denies_pss ||
           is_too_large(tick, process);
}

/* A copy on write is a fault that leaves RSS as it was. So is mapping, touching and unmapping. */
static int64_t possibly_copied(const struct tick *tick, const struct share_basis *basis,
                               int64_t faults, int64_t anonymous, int64_t shared)
{
    int64_t faulted = clamp64(faults - basis->faults, 0, INT32_MAX) * tick->files.page_bytes;
    return clamp64(faulted - max64(0, anonymous - basis->anonymous), 0, shared);
}

struct share memory_share(const struct tick *tick, const struct process *process)
{
    const struct process_memory *memory = memory_of(process);
    const struct share_basis *basis = &memory->basis;
    int64_t grown = memory->anonymous - basis->anonymous;
    int64_t newly_mapped = memory->mapped - basis->mapped;
    struct share share = {
        .is_blind = is_blind(tick, process),
        .anonymous = clamp64(basis->anonymous_pss + grown, 0, memory->anonymous),
        .mapped = min64(basis->mapped_pss, memory->mapped),
    };
    int64_t shared = memory->anonymous - share.anonymous;

    share.suspected = possibly_copied(tick, basis, memory->faults, memory->anonymous, shared);
    /* With no reading to come, it is safer to say too much than too little. */
    share.copied =
        round64((double)share.suspected * (share.is_blind ? 1 : state_of(tick)->pss.copy_ratio));
    share.pss = share.anonymous + share.copied +
                clamp64(basis->mapped_pss + newly_mapped, 0, memory->mapped);
    share.private_bytes = basis->private_bytes == UNKNOWN
                              ? UNKNOWN
                              : clamp64(basis->private_bytes + grown + share.copied, 0, share.pss);
    if (basis->is_measured) {
        share.fault_doubt = share.suspected + min64(basis->missed_copies, shared);
        share.doubt = share.fault_doubt + llabs(newly_mapped) +
                      clamp64(-grown, 0, basis->anonymous - basis->anonymous_pss);
    } else {
        share.doubt = shared + memory->mapped;
    }
    return share;
}

/* Until it is measured, a fork owns only what it can be shown to have added. */
static void guess_basis(const struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    const struct process *parent = process->parent;
    int64_t own = memory->anonymous;
    int64_t faults = memory->faults;

    if (process->is_forked && parent) {
        int64_t faulted = min64(faults, INT32_MAX) * tick->files.page_bytes;
        own = max64(0, own - memory_of(parent)->anonymous);
        if (!is_blind(tick, process) || !memory_counts(parent))
            own = min64(own, faulted);
        faults = own / tick->files.page_bytes;
    }
    memory->basis = (struct share_basis){.anonymous = memory->anonymous,
                                         .mapped = memory->mapped,
                                         .faults = faults,
                                         .anonymous_pss = own,
                                         .private_bytes = UNKNOWN};
    memory->basis_at_ns = tick->now_ns;
    memory->needs_basis = false;
}

/* With no other process in the tree, none of its pages is counted twice. */
static void own_everything(const struct tick *tick, struct process_memory *memory)
{
    memory->basis = (struct share_basis){.is_measured = tick->config->pss == PSS_AUTO,
                                         .anonymous = memory->anonymous,
                                         .mapped = memory->mapped,
                                         .faults = memory->faults,
                                         .anonymous_pss = memory->anonymous,
                                         .mapped_pss = memory->mapped,
                                         .private_bytes = memory_rss(memory)};
}

static struct process *subject_of(struct tick *tick, const struct pss_reading *reading)
{
    struct process *process = intmap_get(&tick->tree->by_pid, reading->pid);
    return process && memory_of(process)->generation == reading->generation ? process : NULL;
}

/* A fork that the round didn't know of took part of the shares that it read. */
static bool fork_cut_round(const struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (process->is_forked && memory_counts(process) &&
            memory_of(process)->generation > state_of(tick)->pss.generation_at_start &&
            (!tick->files.is_ours || proc_ticks_to_ns(&tick->files, process->start_ticks) <=
                                         state_of(tick)->pss.finished_boot_ns))
            return true;
    return false;
}

static void learn_copy_ratio(struct tick *tick)
{
    struct pss *pss = &state_of(tick)->pss;
    int64_t suspected = 0;
    int64_t copied = 0;

    for (size_t i = 0; i < pss->count; i++) {
        const struct share_basis *now = &pss->readings[i].basis;
        const struct process *process = subject_of(tick, &pss->readings[i]);
        if (!process || pss->readings[i].status)
            continue;
        const struct share_basis *before = &memory_of(process)->basis;
        int64_t expected = max64(0, before->anonymous_pss + now->anonymous - before->anonymous);
        suspected +=
            possibly_copied(tick, before, now->faults, now->anonymous, now->anonymous - expected);
        copied += now->anonymous_pss - expected;
    }
    if (suspected < DOUBT_FLOOR_BYTES || pss->stale_bytes_at_start >= suspected / 4)
        return;
    pss->learned_ratio = (double)clamp64(copied, 0, suspected) / (double)suspected;
    pss->learned_from_bytes = suspected;
}

/* Forks can copy much and end before a round has shown what faults on that scale mean. Then the
 * host tells: a copy adds to its anonymous memory, and a page that is unmapped again doesn't. */
static void choose_copy_ratio(struct tick *tick)
{
    struct pss *pss = &state_of(tick)->pss;
    const struct census *census = &pss->census;
    int64_t host = host_of(tick)->memory.anonymous;
    int64_t others = max64(0, host - census->anonymous);
    bool is_fresh = tick->number == 1 || census->spaces <= 1 || pss->measured_total;
    bool is_familiar =
        census->suspected < max64(DOUBT_FLOOR_BYTES, FAMILIAR_FACTOR * pss->learned_from_bytes);

    if (host != UNKNOWN && is_fresh && is_familiar)
        pss->others_anonymous =
            max64(0, others - round64(pss->learned_ratio * (double)census->suspected));
    if (!state_of(tick)->has_moved)
        return;
    pss->copy_ratio = is_familiar || host == UNKNOWN || pss->others_anonymous == UNKNOWN
                          ? pss->learned_ratio
                          : (double)clamp64(others - pss->others_anonymous, 0, census->suspected) /
                                (double)census->suspected;
}

static void apply_round(struct tick *tick)
{
    struct pss *pss = &state_of(tick)->pss;
    int64_t anonymous = 0, mapped = 0, largest_mapped = 0;

    learn_copy_ratio(tick);
    for (const struct pss_reading *reading = pss->readings; reading < pss->readings + pss->count;
         reading++) {
        struct process *process = subject_of(tick, reading);
        if (reading->status == 0) {
            anonymous += reading->basis.anonymous_pss;
            mapped += reading->basis.mapped_pss;
            largest_mapped = max64(largest_mapped, reading->basis.mapped);
        }
        if (process && reading->status == 0) {
            memory_of(process)->basis = reading->basis;
        } else if (process) {
            memory_of(process)->denies_pss = true;
            memory_of(process)->basis.is_measured = false;
            if (reading->status == -ENOENT)
                tick_warn(tick,
                          "this kernel has no smaps_rollup: PSS is null, and peak memory is an "
                          "estimate");
            process_report_unreadable(tick, process, "smaps_rollup", reading->status);
        }
    }
    pss->measured_total = anonymous + max64(mapped, largest_mapped);
    pss->stale_bytes -= pss->stale_bytes_at_start;
    pss->beyond_rss_when_read = pss->beyond_rss_at_start;
    state_of(tick)->has_moved = true;
}

static void collect_round(struct tick *tick)
{
    struct pss *pss = &state_of(tick)->pss;

    if (!pss_collect_round(pss))
        return;
    tick->counts[M_PSS_READS] += (int64_t)pss->count;
    pss->balance_ns -= pss->cost_ns;
    tick->helpers_ns += tick->options.is_guest ? pss->cost_ns : 0;
    if (pss->bytes_at_start > 64 * MIB && !pss->was_cut)
        pss->ns_per_byte = (double)pss->cost_ns / (double)pss->bytes_at_start;
    if (!pss->was_cut && !fork_cut_round(tick))
        apply_round(tick);
}

static struct census take_census(struct tick *tick)
{
    struct memory *state = state_of(tick);
    struct census census = {.unmeasured_since_ns = INT64_MAX};

    LIST_EACH (struct process, process, &tick->tree->processes, link)
        census.spaces += memory_counts(process);
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct process_memory *memory = memory_of(process);
        if (!memory_counts(process) || memory->needs_basis) {
            /* The pages that it shared now belong more to the others. */
            state->pss.stale_bytes +=
                max64(0, memory->basis.anonymous_pss + memory->basis.mapped_pss -
                             max64(0, memory->basis.private_bytes)) *
                memory->basis.is_measured;
            memory->basis.is_measured = false;
        }
        if (!memory_counts(process))
            continue;
        if (memory->needs_basis)
            guess_basis(tick, process);
        if (census.spaces == 1 && tick->config->pss != PSS_PERIODIC)
            own_everything(tick, memory);
        if (census.spaces > 1 && is_too_large(tick, process)) {
            memory->basis.is_measured = false;
            tick_note(tick,
                      "PSS was skipped for %s, since reading a process of over %s would stall "
                      "it. Peak memory is an estimate; --pss 10s reads it anyway.",
                      process->name, text_bytes(TOO_LARGE_BYTES).text);
        }
        struct share share = memory_share(tick, process);
        census.total += share.pss;
        census.anonymous_rss += memory->anonymous;
        census.anonymous += share.anonymous + (share.is_blind ? share.copied : 0);
        if (share.is_blind)
            continue;
        census.suspected += share.suspected;
        census.readable++;
        census.measured += memory->basis.is_measured;
        census.readable_bytes += memory_rss(memory);
        census.doubt += share.doubt;
        census.fault_doubt += share.fault_doubt;
        if (!memory->basis.is_measured)
            census.unmeasured_since_ns = min64(census.unmeasured_since_ns, memory->basis_at_ns);
    }
    if (census.spaces <= 1)
        state->pss.stale_bytes = state->pss.stale_bytes_at_start = 0;
    return census;
}

static void start_round(struct tick *tick, const struct census *census)
{
    struct pss *pss = &state_of(tick)->pss;

    if (!array_reserve(&pss->readings, &pss->capacity, census->readable, sizeof *pss->readings)) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return;
    }
    pss->count = 0;
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (memory_counts(process) && !is_blind(tick, process) && pss->count < census->readable)
            pss->readings[pss->count++] =
                (struct pss_reading){.pid = process->pid,
                                     .tid = process->living_tid,
                                     .generation = memory_of(process)->generation};
    pss->started_at_ns = tick->now_ns;
    pss->generation_at_start = state_of(tick)->generations;
    pss->bytes_at_start = census->readable_bytes;
    pss->stale_bytes_at_start = pss->stale_bytes;
    pss->beyond_rss_at_start = pss_pace_beyond_rss(tick, census);
    pss_start_round(pss);
}

void shares_update(struct tick *tick)
{
    struct pss *pss = &state_of(tick)->pss;

    pss_pace_earn(tick);
    collect_round(tick);
    if (state_of(tick)->has_moved)
        pss->census = take_census(tick);
    choose_copy_ratio(tick);
    if (pss->is_out || tick->is_last || !pss_pace_wants_round(tick, &pss->census))
        return;
    start_round(tick, &pss->census);
    if (!tick->files.is_procfs) { /* a copy is read at once */
        collect_round(tick);
        pss->census = take_census(tick);
        choose_copy_ratio(tick);
    }
}
