#include "analysis/findings/evidence.h"

#define STEADY_NS_MIN (500 * NS_PER_MS)

const char *const finding_names[] = {
#define FINDING(id, name, rule) [FINDING_##id] = (name),
#include "analysis/findings/finding_table.h"
#undef FINDING
};

const struct finding *findings_find(const struct findings *findings, enum finding_kind kind)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].kind == kind)
            return &findings->items[i];
    return NULL;
}

void findings_make(struct findings *findings, const struct store *store)
{
    struct evidence evidence = {.store = store,
                                .system = store_find(store, SCOPE_SYSTEM, UNKNOWN),
                                .tree = store_find(store, SCOPE_TREE, UNKNOWN),
                                .findings = findings};
    int first = (store->trend_count + 3) / 4;

    findings->count = 0;
    if (!evidence.system || !evidence.tree)
        return;
    target_limits_make(&evidence.targets, store);
    if (store->trend_count > first &&
        store->trend_step_ns >= STEADY_NS_MIN / (store->trend_count - first))
        evidence.steady = (1U << store->trend_count) - (1U << first);
#define FINDING(id, name, rule) rule(&evidence);
#include "analysis/findings/finding_table.h"
#undef FINDING
}
