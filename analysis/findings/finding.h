/* A sentence on why a job is slow or at risk, with the figures behind it. */
#pragma once

#include "analysis/functions.h"

enum { FINDING_FIGURES_MAX = 8, FINDING_RANKS_MAX = 16, FINDING_TEXT_MAX = 640 };

enum finding_kind {
    FINDING_RULED_OUT, /* a suspicion that proved false, which is only a note */
#define FINDING(id, ...) FINDING_##id,
#include "analysis/findings/finding_table.h"
#undef FINDING
#define FINDING(id, name) FINDING_##id,
#include "analysis/findings/cluster_table.h"
#undef FINDING
};

extern const char *const finding_names[];

struct finding {
    enum finding_kind kind;
    bool comes_first; /* whatever its time: ranks that hang would have waited for ever */
    char operator_name[ENTITY_NAME_MAX + 1]; /* or "" */
    char on[FRAME_TEXT_MAX + 1];             /* a file, a peer or a command, or "" */
    char headline[FINDING_TEXT_MAX], advice[FINDING_TEXT_MAX];
    int64_t wall_us, gain_us; /* at stake, and the most that a fix could save; or UNKNOWN */
    struct functions functions;
    int64_t ranks[FINDING_RANKS_MAX]; /* the first that are at fault */
    size_t rank_count, figure_count;
    struct finding_figure {
        const char *name;
        int64_t thousandths; /* or UNKNOWN */
    } figures[FINDING_FIGURES_MAX];
};

struct findings {
    struct finding *items; /* the most wall time first */
    size_t count, capacity;
    char verdict[FINDING_TEXT_MAX];
};

struct summary;

/* For a summary that has all its other parts. False if memory ran out. */
bool findings_make(struct summary *summary, const struct store *store);
void findings_free(struct findings *findings);
/* The first of that kind, or NULL. */
const struct finding *findings_find(const struct findings *findings, enum finding_kind kind);
