/* When a round of PSS reads is worth what it costs the target. */
#include <stdlib.h>

#include "sampler/memory/internal.h"

#define FIRST_NS_PER_BYTE (11e6 / (double)GIB)
#define NS_PER_READING (100 * NS_PER_US)
#define ALLOWANCE_NS (200 * NS_PER_MS)
#define BUDGET_DIVISOR 250 /* 0.4% of a core */
#define UNMEASURED_NS_MAX NS_PER_S
#define DOUBT_DIVISOR 50
#define FAULTS_TRUSTED_NS (5 * NS_PER_S)

void pss_pace_open(struct pss *pss)
{
    pss->balance_ns = ALLOWANCE_NS;
    pss->ns_per_byte = FIRST_NS_PER_BYTE;
    pss->others_anonymous = UNKNOWN;
}

void pss_pace_earn(struct tick *tick)
{
    struct pss *pss = &state_of(tick)->pss;

    pss->balance_ns =
        min64(ALLOWANCE_NS, pss->balance_ns + (tick->now_ns - pss->balance_at_ns) / BUDGET_DIVISOR);
    pss->balance_at_ns = tick->now_ns;
}

/* The first rounds come close together, and further apart as the allowance runs down. */
static bool can_afford(const struct tick *tick, const struct census *census)
{
    const struct pss *pss = &state_of(tick)->pss;
    double cost_ns = (double)census->readable_bytes * pss->ns_per_byte +
                     (double)census->readable * NS_PER_READING;
    double spent = (double)ALLOWANCE_NS / (double)max64(1, pss->balance_ns);

    if (!pss->started_at_ns || pss->balance_ns == ALLOWANCE_NS)
        return true;
    double gap_ns = cost_ns * (spent < 5 ? 10 * spent * spent : BUDGET_DIVISOR);
    return (double)pss->balance_ns >= cost_ns &&
           (double)(tick->now_ns - pss->started_at_ns) >= gap_ns;
}

int64_t pss_pace_beyond_rss(const struct tick *tick, const struct census *census)
{
    int64_t host = host_of(tick)->memory.anonymous;
    return host == UNKNOWN ? UNKNOWN : host - census->anonymous_rss;
}

/* A job that maps and unmaps all the time is the one that a reading stalls, and it would always be
 * in doubt. So once a round has shown its faults to be no copies, the host must say otherwise. */
static int64_t doubt_worth_reading(const struct tick *tick, const struct census *census)
{
    const struct pss *pss = &state_of(tick)->pss;
    int64_t beyond_rss = pss_pace_beyond_rss(tick, census);

    if (!pss->learned_from_bytes || beyond_rss == UNKNOWN || pss->beyond_rss_when_read == UNKNOWN ||
        tick->now_ns - pss->started_at_ns >= FAULTS_TRUSTED_NS)
        return census->doubt;
    int64_t plausible = round64(pss->learned_ratio * (double)census->fault_doubt) +
                        llabs(beyond_rss - pss->beyond_rss_when_read);
    return census->doubt - max64(0, census->fault_doubt - plausible);
}

bool pss_pace_wants_round(const struct tick *tick, const struct census *census)
{
    const struct pss *pss = &state_of(tick)->pss;

    if (census->readable == 0)
        return false;
    /* An exec or a discarded round must not leave PSS null for a whole period. */
    if (tick->config->pss == PSS_PERIODIC)
        return (census->measured == 0 && can_afford(tick, census)) ||
               tick->now_ns - pss->started_at_ns + tick->config->interval_ns / 2 >=
                   tick->config->pss_period_ns;
    return census->spaces > 1 &&
           (doubt_worth_reading(tick, census) + pss->stale_bytes >
                max64(DOUBT_FLOOR_BYTES, census->total / DOUBT_DIVISOR) ||
            census->unmeasured_since_ns <= tick->now_ns - UNMEASURED_NS_MAX) &&
           can_afford(tick, census);
}
