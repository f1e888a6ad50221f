/* A sentence on why a job is slow or at risk, with the figures behind it. */
#pragma once

#include "store/entity.h"

enum { FINDINGS_MAX = 12, FINDING_FIGURES_MAX = 8, FINDING_TEXT_MAX = 640 };

enum finding_kind {
    FINDING_RULED_OUT, /* a suspicion that proved false, which is only a note */
#define FINDING(id, ...) FINDING_##id,
#include "analysis/findings/finding_table.h"
#undef FINDING
};

extern const char *const finding_names[];

struct finding {
    enum finding_kind kind;
    char operator_name[ENTITY_NAME_MAX + 1]; /* or "" */
    char headline[FINDING_TEXT_MAX], advice[FINDING_TEXT_MAX];
    size_t figure_count;
    struct finding_figure {
        const char *name;
        int64_t thousandths; /* or UNKNOWN */
    } figures[FINDING_FIGURES_MAX];
};

struct findings {
    struct finding items[FINDINGS_MAX];
    size_t count;
};

struct store;

void findings_make(struct findings *findings, const struct store *store);
/* The first of that kind, or NULL. */
const struct finding *findings_find(const struct findings *findings, enum finding_kind kind);
