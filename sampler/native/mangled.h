/* What the readers of mangled names share. Any input is safe: their depth and work are bounded. */
#pragma once

#include "base/span.h"

struct mangled {
    struct span whole, rest;
    char *out;
    size_t len, size;
    int quiet; /* while it is above 0, nothing is written */
    int depth, steps;
    bool has_failed;      /* and then `rest` is empty */
    bool has_bare_scopes; /* C++: see skip_scoped_name */
};

static inline char peek(const struct mangled *m, size_t ahead)
{
    return (char)(ahead < m->rest.len ? m->rest.at[ahead] : 0);
}

static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool eat(struct mangled *m, const char *prefix)
{
    return span_skip_prefix(&m->rest, prefix);
}

void mangled_fail(struct mangled *m);
char mangled_next(struct mangled *m);
void mangled_expect(struct mangled *m, const char *prefix);
/* For a loop over a list: false once it has taken `end`, or failed. */
bool mangled_goes_on(struct mangled *m, const char *end);
/* Each recursion passes here, and lowers `depth` as it leaves. False if it must not go on. */
bool mangled_enter(struct mangled *m);
/* Decimal, and 0 if there is none. */
size_t mangled_number(struct mangled *m);
struct span mangled_take(struct mangled *m, size_t len);
void mangled_put_span(struct mangled *m, struct span text);
void mangled_put(struct mangled *m, const char *text);

/* Each starts after the prefix, and stops where the name does. */
void demangle_cxx(struct mangled *m);
void demangle_rust(struct mangled *m);
void demangle_old_rust(struct mangled *m);
