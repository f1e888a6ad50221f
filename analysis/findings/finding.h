/* A sentence on why a job is slow or at risk, with the figures behind it. */
#pragma once

#include "store/entity.h"

enum { FINDINGS_MAX = 12, FINDING_FIGURES_MAX = 8, FINDING_TEXT_MAX = 640 };

struct finding {
    const char *kind; /* NULL for a suspicion that was ruled out, which is only a note */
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
