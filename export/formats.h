/* The formats that a window can be written in. Each is one file and one row. */
#pragma once

#include "base/files.h"
#include "config/config.h"
#include "store/view.h"

struct selection {
    struct query query;
    struct strings names, metrics; /* globs; none means all */
};

struct format {
    const char *name; /* also a dump's extension */
    /* The caller flushes the stream. */
    int (*write)(struct source source, const struct selection *selection, struct stream *stream);
    bool is_binary, has_events;
};

/* Ends with a format that has no name. */
extern const struct format formats[];
/* Ignores case. NULL, with a message, if there is none. */
const struct format *format_find(const char *name);

bool selection_has_name(const struct selection *selection, const char *name);
/* The scope's metrics that are selected. Returns their count. */
size_t selection_metrics(const struct selection *selection, enum scope scope,
                         enum metric_id out[METRIC_COUNT]);

int window_write_json(struct source source, const struct selection *selection,
                      struct stream *stream);
int window_write_msgpack(struct source source, const struct selection *selection,
                         struct stream *stream);
int csv_write(struct source source, const struct selection *selection, struct stream *stream);
