/* YAML and flags to one validated struct. */
#pragma once

#include "base/buffer.h"

#define INTERVAL_MIN_NS NS_PER_MS
#define INTERVAL_MAX_NS (3600 * NS_PER_S)
#define CAPACITY_MIN 2
#define CAPACITY_MAX 100000000
#define MEMORY_LIMIT_MIN (16 * KIB)
#define GENERATED_ID_FIRST 1000000 /* operator ids from here on are the sampler's to give */
#define OPERATOR_NAME_MAX 127      /* bytes */

enum { DUMPS_MAX = 64, DUMP_LINES_DEFAULT = 10000 };

struct strings {
    char **items;
    size_t count;
};

void strings_free(struct strings *strings);

struct integers {
    int64_t *items;
    size_t count;
};

enum tristate { TRI_ANY, TRI_NO, TRI_YES };

/* Every key that is given must hold; a list holds if any of its items does. */
struct match {
    struct strings thread, process, parent, cmdline, env, library, interpreter;
    struct integers depth, pid, tid, catches, parent_catches;
    enum tristate forked, main_thread;
};

struct operator_rule {
    char *name;       /* may hold {env:NAME} */
    bool is_template; /* it does, and each expansion gets a generated id */
    int id;           /* -1 if it is generated */
    struct match match;
};

struct dump_config {
    char *format; /* lower case; a name in format_table.h */
    char *dir;    /* may hold placeholders */
    int64_t every_ns;
    int64_t keep;  /* 0: all */
    int64_t lines; /* in each jsonl file */
};

#define LOOPBACK "127.0.0.1"
enum { HOST_NAME_BYTES = 256 };

struct address {
    char host[HOST_NAME_BYTES]; /* without brackets; "": nowhere */
    int port;                   /* 0: any that is free */
};

enum pss_mode { PSS_AUTO, PSS_OFF, PSS_PERIODIC };

enum inspection { INSPECT_OFF, INSPECT_WAITS, INSPECT_ALL };

struct config {
    int64_t interval_ns;
    int64_t duration_ns; /* 0: until the target ends */
    int64_t capacity;
    int64_t memory_limit;
    char *output, *summary; /* may hold placeholders; NULL: none */
    int64_t file_mode;
    int64_t sync_ns;     /* 0: only at the end */
    int64_t rotate_size; /* 0: one file */
    int64_t rotate_keep; /* 0: all */
    int64_t keep_runs;   /* this one among them; 0: all */
    enum pss_mode pss;
    int64_t pss_period_ns;
    int64_t event_buffer; /* 0: no events */
    enum inspection inspect;
    bool arguments; /* and paths and peers may be kept */
    bool programs, per_cpu, gpus, builtin_operators;
    struct operator_rule *operators;
    size_t operator_count;
    struct dump_config *dumps;
    size_t dump_count;
    struct address listen;
    char *metrics_token; /* NULL: /metrics needs none */
    char *allowed_hosts; /* parted by spaces; may be NULL */
};

void config_init(struct config *config);
void config_free(struct config *config);

/* Each lays its input over `config`. On failure the message names the cause, after
 * "FILE:LINE:COLUMN: " where there is a position, and `config` is fit only for config_free. */
int config_load(struct config *config, const char *path);
int config_parse(struct config *config, struct span yaml, const char *file_name);
/* Sets one top-level scalar key, as a flag does. The message has no position and no key. */
int config_set(struct config *config, const char *key, const char *value);
