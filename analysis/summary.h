/* A run's totals. One table of fields serves the JSON, budgets and comparisons. */
#pragma once

#include "analysis/explanations.h"
#include "analysis/findings/finding.h"
#include "analysis/mpi.h"
#include "analysis/request/request.h"
#include "analysis/target_limits.h"
#include "analysis/waits.h"
#include "base/text.h"
#include "store/holders.h"
#include "store/store.h"

enum field_kind {
    FIELD_NUMBER,
    FIELD_BYTES,
    FIELD_SECONDS,
    FIELD_CORES,
    FIELD_PERCENT,
    FIELD_WATTS,
    FIELD_JOULES,
    FIELD_FLAG
};

/* A value is an integer: the figure times 10^field_decimals[kind], or UNKNOWN. */
extern const int field_decimals[];

enum field_id {
#define FIELD(id, ...) F_##id,
#include "analysis/field_table.h"
#undef FIELD
    FIELD_COUNT
};

/* Places in operator_fields and gpu_fields. */
enum {
    OP_CPU,
    OP_WAIT,
    OP_TASKS,
    OP_TASKS_SEEN,
    OP_THREADS,
    OP_RUN,
    OP_QUEUED,
    OP_ASLEEP,
    OP_PEAK
};
enum { GPU_BUSY, GPU_PEAK, GPU_MEMORY, GPU_POWER, GPU_ENERGY };

struct field {
    const char *group; /* NULL at the top level */
    const char *name;
    enum field_kind kind;
    enum scope scope;
    enum metric_id metric; /* its total is the value, unless there is a way to compute it */
    int64_t (*compute)(const struct store *store);
};

struct row_field {
    const char *name;
    enum field_kind kind;
    enum metric_id metric;
    int64_t (*compute)(const struct row *row);
};

/* Each ends with a field that has no name. */
extern const struct field summary_fields[];
extern const struct row_field operator_fields[], gpu_fields[], own_limit_fields[];
extern const struct row_field *const summary_row_fields[BOOK_COUNT];

enum { SUMMARY_TRENDS = 12, SUMMARY_TREND_POINTS = 12 };

/* Holds nothing of the store that it was made from. */
struct summary {
    struct run run;
    int64_t values[FIELD_COUNT];
    const char *peak_source; /* NULL if there is no peak */
    struct holders peak_holders;
    int64_t gpu_devices;   /* the tree's gpu.devices */
    bool has_cuda_context; /* false on a machine with no GPU */
    struct ledger ledger;  /* each page sorted, most CPU first */
    struct tally tally;    /* its rows likewise, and its steps in order of time */
    struct wait_rows wall_time, waits;
    struct explanations explanations;
    struct findings findings;
    struct target_limits targets;
    struct resource_request request;
    struct mpi_totals mpi;
    /* The CPU that each of the top operators used in equal parts of the run. */
    int64_t trends[SUMMARY_TRENDS][SUMMARY_TREND_POINTS];
};

int summary_make(struct summary *summary, const struct store *store);
void summary_free(struct summary *summary);

struct field_path {
    char text[64]; /* "group.name" */
};

struct field_path field_path(const struct field *field);
/* These two are for what a user typed. NULL if there is none. */
const struct field *summary_find_field(const char *path);
const struct row_field *summary_find_row_field(enum book book, const char *name);
int64_t summary_row_value(const struct row *row, const struct row_field *field);
/* The busiest of that name, or NULL. */
const struct row *summary_find_row(const struct summary *summary, enum book book, const char *name);

/* As people read it: "1.38 GiB", "12.1 s", "48%"; "-" for UNKNOWN. */
struct number_text field_text(enum field_kind kind, int64_t value);
struct number_text summary_text(const struct summary *summary, enum field_id id);
struct number_text summary_row_text(const struct row *row, const struct row_field *field);
