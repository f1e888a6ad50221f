#include "sampler/native/mangled.h"

enum { DEPTH_MAX = 200, STEPS_MAX = 50000, NUMBER_MAX = 1 << 24 };

void mangled_fail(struct mangled *m)
{
    m->has_failed = true;
    m->rest.len = 0;
}

char mangled_next(struct mangled *m)
{
    char c = peek(m, 0);
    mangled_take(m, 1);
    return c;
}

void mangled_expect(struct mangled *m, const char *prefix)
{
    if (!eat(m, prefix))
        mangled_fail(m);
}

bool mangled_goes_on(struct mangled *m, const char *end)
{
    if (m->rest.len == 0)
        mangled_fail(m);
    return !m->has_failed && !eat(m, end);
}

bool mangled_enter(struct mangled *m)
{
    if (++m->depth > DEPTH_MAX || ++m->steps > STEPS_MAX)
        mangled_fail(m);
    return !m->has_failed;
}

size_t mangled_number(struct mangled *m)
{
    size_t value = 0;

    while (is_digit(peek(m, 0)))
        value = (size_t)min64((int64_t)value * 10 + mangled_next(m) - '0', NUMBER_MAX);
    return value;
}

struct span mangled_take(struct mangled *m, size_t len)
{
    if (len > m->rest.len)
        mangled_fail(m);
    return span_take(&m->rest, m->has_failed ? 0 : len);
}

void mangled_put_span(struct mangled *m, struct span text)
{
    if (m->quiet)
        return;
    span_copy(text, m->out + m->len, m->size - m->len);
    m->len += strlen(m->out + m->len);
}

void mangled_put(struct mangled *m, const char *text)
{
    mangled_put_span(m, span_from(text));
}
