/* Which rows a user wants. viewer/page/filter.js follows the same rules, for tables and files. */
#pragma once

#include "export/timeline/subject.h"

enum { FILTER_BYTES_MAX = 800 };

struct filter {
    enum { FILTER_NONE, FILTER_TEXT, FILTER_OPERATOR, FILTER_RANK } kind;
    int64_t number; /* a rank, or what the text is as a pid or tid; or UNKNOWN */
    char text[FILTER_BYTES_MAX];
};

/* "rank N", "operator NAME", a whole pid or tid, or a part of a name, a command or an operator's
 * name. Spaces around it don't count. */
void filter_parse(struct filter *filter, const char *typed);
bool filter_equals(const struct filter *a, const struct filter *b);
/* Whether it takes every task of an operator. */
bool filter_has_operator(const struct filter *filter, const char *name);
/* A process's pid, rank and command bring its threads. */
bool filter_has_task(const struct filter *filter, const struct subject *task);
