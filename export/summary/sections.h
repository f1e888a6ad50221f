/* What the writers of a summary's sections share. A section with nothing to say adds no text. */
#pragma once

#include "base/table.h"
#include "export/encoder.h"
#include "export/summary/summary.h"

#define SECTION(write_json, write_text)                                   \
    void write_json(const struct summary *summary, struct encoder *json); \
    void write_text(const struct summary *summary, struct buffer *out);
#include "export/summary/section_table.h"
#undef SECTION

/* A list of rows. `add_keys` may be NULL, or add to each. */
void summary_book_json(const struct summary *summary, enum book book, struct encoder *json,
                       void (*add_keys)(const struct summary *, const struct row *,
                                        struct encoder *));

/* Keys that follow the fields of a group, or of a row. */
void summary_operator_keys(const struct summary *summary, const struct row *op,
                           struct encoder *json);
void summary_network_keys(const struct summary *summary, struct encoder *json);
void summary_memory_keys(const struct summary *summary, struct encoder *json);
void summary_command_keys(const struct summary *summary, const struct row *process,
                          struct encoder *json);

enum { THREAD_NAME_MAX = 64, THREAD_NAMES_MAX = 20 };

struct thread_name {
    char name[THREAD_NAME_MAX];
    int64_t threads, cpu_us;
};

/* Python's names for an operator's threads, the busiest first. Returns how many. */
size_t summary_thread_names(const struct summary *summary, const struct row *op,
                            struct thread_name out[THREAD_NAMES_MAX]);
void summary_thread_names_json(const struct summary *summary, const struct row *op,
                               struct encoder *json);

enum { ROLE_NAME_MAX = 32, ROLES_MAX = 20 };

struct role {
    char name[ROLE_NAME_MAX];
    int64_t processes, cpu_us;
    int64_t busiest; /* one process's use of a core, in hundredths of a percent */
};

/* The roles in the titles of an operator's processes, the busiest first. Returns how many. */
size_t summary_roles(const struct summary *summary, const struct row *op,
                     struct role out[ROLES_MAX]);
void summary_roles_json(const struct summary *summary, const struct row *op, struct encoder *json);

/* A cell that says what an operator slept on most. It may be empty. */
const char *summary_mostly_on(const struct summary *summary, const struct row *op);

/* A table among the rows, and sentences among the notes. */
void summary_commands_text(const struct summary *summary, struct buffer *out);
void summary_say_peak_holders(const struct summary *summary, struct buffer *out);
void summary_say_network(const struct summary *summary, struct buffer *out);
bool summary_shows_allocation(const struct summary *summary);
