/* The formats that a window can be written in. Each is one file, and one row in
 * config/format_table.h. */
#pragma once

#include "base/error.h"
#include "base/files.h"
#include "config/config.h"
#include "store/view.h"

/* Their entities differ by state and object, not by name. Only --scope brings their series. */
enum { DESCRIBED_SCOPES = ON_WAIT | ON_WALL | ON_PEER };

struct selection {
    struct query query;
    struct strings names, metrics; /* globs; none means all */
    unsigned states;               /* for stacks: a bit for each wait_state, or 0 for all */
};

enum dump_kind {
    DUMP_WINDOWS, /* a new file each time, of the samples since the last */
    DUMP_WHOLE,   /* replaces one file, with every sample that the rings hold */
    DUMP_NEWEST,  /* likewise, with the newest sample, which is all that the format holds */
    DUMP_LINES,   /* appends to a file, and starts another when that is full */
};

/* The caller flushes the stream. */
typedef int format_writer(struct view_source source, const struct selection *selection,
                          struct stream *stream);

struct format {
    const char *name;
    format_writer *write;
    const char *extension; /* where it is not the name */
    bool is_binary, has_events;
    enum dump_kind dump_kind;
    const char *file_name; /* of the one file that a dump replaces; placeholders expand */
    bool is_private;       /* to its owner, whatever mode is asked for */
};

/* Ends with a format that has no name. */
extern const struct format formats[];
/* By name or extension, in any case. NULL, with a message, if there is none. */
const struct format *format_find(const char *name);

static inline bool format_replaces_one_file(const struct format *format)
{
    return format->dump_kind == DUMP_WHOLE || format->dump_kind == DUMP_NEWEST;
}

static inline int format_mode(const struct format *format, int mode)
{
    return format->is_private ? mode & 0700 : mode;
}

bool selection_has_name(const struct selection *selection, const char *name);
/* A hidden metric answers only to its exact name, unless `scopes` has the sampler or wall time, and
 * it is theirs. */
bool selection_glob_has_metric(const char *glob, unsigned scopes, enum metric_id id);
/* The scope's metrics that are selected. Returns their count. */
size_t selection_metrics(const struct selection *selection, enum scope scope,
                         enum metric_id out[METRIC_COUNT]);
/* Whether a series is left out, by the highest of its values. */
bool selection_hides(const struct selection *selection, enum scope scope, enum metric_id id,
                     int64_t most);
/* Whether it wants what a format shows of a scope's waits, which no one metric holds. */
bool selection_has_waits(const struct selection *selection, unsigned scope_bit);

#define FORMAT(name, write, ...) format_writer write;
#include "config/format_table.h"
#undef FORMAT
