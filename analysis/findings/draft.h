/* Writes findings, for a run or for a cluster.
 *
 * A headline says what happened, and how much of the time. The advice then says where in the code,
 * one thing to try, and the most that it could gain. */
#pragma once

#include <stdarg.h>

#include "analysis/findings/finding.h"
#include "base/text.h"

struct drafts {
    struct findings *findings;
    struct finding spare; /* stands in where memory ran out */
    bool lacks_memory;
};

/* `operator_name` may be NULL. The result is valid until the next one is added. */
struct finding *drafts_add(struct drafts *drafts, enum finding_kind kind,
                           const char *operator_name);
/* These add a sentence to the headline, and to the advice. */
void finding_tell(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* After what `out` has. */
__attribute__((format(printf, 2, 0))) void sentence_add(char out[FINDING_TEXT_MAX],
                                                        const char *format, va_list arguments);
/* The most that a fix could save, as a share of its time. It ends the advice. */
void finding_promise(struct finding *finding, double share);
/* A negative value is unknown. */
void finding_figure(struct finding *finding, const char *name, double value);
void finding_name_rank(struct finding *finding, int64_t rank);

struct phrase {
    char text[2 * FRAME_TEXT_MAX];
};

struct number_text share_text(double share);
struct number_text seconds_text(double seconds);
/* `before` and the text, or nothing if that is NULL. A long text keeps its end. */
struct phrase phrase_if(const char *before, const char *text);

static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double seconds_of(int64_t us)
{
    return us > 0 ? (double)us / US_PER_S : 0;
}
