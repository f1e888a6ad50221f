/* Memory that keeps growing: by a leak, or by copies on write. */
#include "analysis/findings/rule.h"

#define GROWTH_BYTES_MIN (32.0 * MIB)
#define LEAK_S_MIN 2.0
#define BRIEF_S_MAX 10.0
#define LEAK_SHARE_MIN 0.10     /* of what it held before */
#define LEAK_EVENNESS_MIN 0.4   /* each quarter's growth, against their mean */
#define LEAK_MAPPED_MIN 0.5     /* the growth in address space, against that in memory */
#define COPY_RSS_SHARE_MAX 0.33 /* of the growth in private memory */

enum { QUARTERS = 4 };

/* Seconds until the cgroup's or the machine's memory runs out, or -1. */
static double seconds_left(const struct evidence *evidence, double bytes, double bytes_per_s)
{
    double room = (double)entity_column(evidence->system, M_HOST_MEMORY_AVAILABLE)->last;
    double limit = (double)entity_column(evidence->tree, M_LIMIT_MEMORY)->last;

    /* Nothing says which target's limit the growth is under. */
    for (size_t i = 0; i < evidence->summary->targets.count && limit <= 0; i++)
        if (evidence->summary->targets.items[i].memory_bytes > 0)
            return -1;
    if (limit > 0 && (room < 0 || limit - bytes < room))
        room = limit > bytes ? limit - bytes : 0;
    return room < 0 ? -1 : room / bytes_per_s;
}

/* Where the last unbroken steady time begins. Before a break, other processes held the memory. */
static int first_mark(const struct evidence *evidence)
{
    int mark = evidence->store->trend_count - 1;

    while (evidence->steady >> mark & 1)
        mark--;
    return mark;
}

static void find_leak(const struct evidence *evidence, const int64_t *held)
{
    int first = first_mark(evidence);
    int last = evidence->store->trend_count - 1;
    double seconds = stretch_seconds(evidence, evidence->steady >> first);
    double grown = (double)held[last] - (double)held[first];

    if (seconds < LEAK_S_MIN || grown < GROWTH_BYTES_MIN ||
        grown < LEAK_SHARE_MIN * (double)held[first])
        return;
    /* An allocator warms up for a while, and a brief job that ended well took no harm from it. */
    if (evidence->store->run.exit_code == 0 && seconds < BRIEF_S_MAX && grown < (double)held[first])
        return;
    for (int i = 0; i < QUARTERS; i++) {
        int from = first + (last - first) * i / QUARTERS;
        int to = first + (last - first) * (i + 1) / QUARTERS;
        if ((double)held[to] - (double)held[from] < LEAK_EVENNESS_MIN * grown / QUARTERS)
            return;
    }

    const struct entity *owner = NULL;
    LIST_EACH (struct entity, op, &evidence->store->living, link) {
        const int64_t *own =
            op->is.scope == SCOPE_OPERATOR ? entity_trend(op, M_MEMORY_NEEDED) : NULL;
        if (own && (double)own[last] - (double)own[first] > grown / 2)
            owner = op;
    }
    /* Buffers and heaps that are mapped at the start have an end. 1.0.0 kept no trend of this. */
    const int64_t *mapped = entity_trend(evidence->tree, M_MEMORY_VSS);
    bool is_filling =
        mapped[first] > 0 && (double)mapped[last] - (double)mapped[first] < LEAK_MAPPED_MIN * grown;
    double left_s = seconds_left(evidence, (double)held[last], grown / seconds);
    struct finding *finding = finding_add(
        evidence, is_filling ? FINDING_RULED_OUT : FINDING_MEMORY_GROWTH, operator_name_of(owner),
        "%s's memory grew steadily from %s to %s%s.", owner ? owner->is.name : "The job",
        text_bytes(held[first]).text, text_bytes(held[last]).text,
        is_filling ? ", within space that it had mapped before, as a buffer or a heap does"
                   : " and never levelled off: a leak, or data that it means to keep");
    if (is_filling)
        return;
    if (left_s >= 0)
        finding_advise(
            finding,
            "If it goes on at %s a second, it hits the limit in about %s. Look for a list "
            "or cache that only grows.",
            text_bytes(round64(grown / seconds)).text,
            text_duration(round64(left_s * NS_PER_S)).text);
    else
        finding_advise(finding, "Look for a list or cache that only grows.");
    finding_figure(finding, "from_bytes", (double)held[first]);
    finding_figure(finding, "to_bytes", (double)held[last]);
    finding_figure(finding, "bytes_per_s", grown / seconds);
    finding_figure(finding, "seconds_to_limit", left_s);
}

/* A copy on write makes a page private and leaves RSS as it was. */
static bool find_copying(const struct evidence *evidence, const struct entity *op)
{
    const int64_t *own = entity_trend(op, M_MEMORY_PRIVATE);
    const int64_t *rss = entity_trend(op, M_MEMORY_RSS);
    const int64_t *tasks = entity_trend(op, M_TASKS);
    const int64_t *tree = entity_trend(evidence->tree, M_MEMORY_NEEDED);
    int64_t count = entity_total(op, M_TASKS);
    int first = -1;
    int most = 0;

    for (int i = 0; i < evidence->store->trend_count; i++) {
        if (tasks[i] != count || own[i] == 0)
            continue;
        first = first < 0 ? i : first;
        most = i == first || own[i] > own[most] ? i : most;
    }
    if (first < 0 || count <= 0 || entity_total(evidence->tree, M_PROCESSES) < 2)
        return false;
    /* Pages also become private when the others that shared them exit, but then the tree shrinks.
     */
    double grown = (double)own[most] - (double)own[first];
    if (grown < GROWTH_BYTES_MIN || grown < LEAK_SHARE_MIN * (double)tree[first] ||
        (double)tree[most] - (double)tree[first] < grown / 2 ||
        (double)rss[most] - (double)rss[first] > COPY_RSS_SHARE_MAX * grown)
        return false;

    double rate = grown / stretch_seconds(evidence, 1) / (most - first);
    double ceiling = (double)entity_trend(evidence->tree, M_MEMORY_RSS)[most];
    double left_s = seconds_left(evidence, (double)tree[most], rate);
    bool will_hit = most == evidence->store->trend_count - 1 && left_s >= 0 &&
                    left_s * rate < ceiling - (double)tree[most];
    struct finding *finding = finding_add(
        evidence, FINDING_MEMORY_GROWTH, op->is.name,
        "%s'%s private memory grew from %s to %s%s while RSS stayed flat (copy-on-write).",
        op->is.name, *op->is.name && strchr(op->is.name, '\0')[-1] == 's' ? "" : "s",
        text_bytes(own[first] / count).text, text_bytes(own[most] / count).text,
        count > 1 ? " a worker" : "");
    finding_advise(finding,
                   "%s%s. Keep what the workers share in arrays: even reading a Python object "
                   "copies its page.",
                   will_hit ? "At this rate, the job hits the limit in about "
                            : "That stops once all is copied, at up to ",
                   will_hit ? text_duration(round64(left_s * NS_PER_S)).text
                            : text_bytes(round64(ceiling)).text);
    finding_figure(finding, "from_bytes", (double)own[first]);
    finding_figure(finding, "to_bytes", (double)own[most]);
    finding_figure(finding, "bytes_per_s", rate);
    finding_figure(finding, "seconds_to_limit", will_hit ? left_s : -1);
    finding_figure(finding, "ceiling_bytes", ceiling);
    return true;
}

void find_memory_growth(const struct evidence *evidence)
{
    if (!evidence->steady || is_found(evidence, FINDING_MEMORY_THRASHING))
        return;
    /* Newest first: the pages that workers copy become private to their parent too. */
    for (const struct link *link = evidence->store->living.last; link; link = link->previous) {
        const struct entity *op = LIST_ITEM(link, struct entity, link);
        if (op->is.scope == SCOPE_OPERATOR && find_copying(evidence, op))
            return;
    }
    /* Summed RSS must grow too, or it is copying that no operator owns. */
    const int64_t *rss = entity_trend(evidence->tree, M_MEMORY_RSS);
    if ((double)rss[evidence->store->trend_count - 1] - (double)rss[first_mark(evidence)] >=
        GROWTH_BYTES_MIN)
        find_leak(evidence, entity_trend(evidence->tree, M_MEMORY_NEEDED));
}
