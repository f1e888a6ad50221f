/* What a rule writes its findings with. A wrong finding is worse than none, so where the evidence
 * is thin, a rule says nothing.
 *
 * A headline says what happened, and how much of the time. The advice then says where in the code,
 * one thing to try, and the most that it could gain. */
#pragma once

#include "analysis/findings/stake.h"

/* Of the run after start-up, for most causes. */
#define MATTERS_SHARE 0.25

struct drafts {
    struct findings *findings;
    struct finding spare; /* stands in where memory ran out */
    bool lacks_memory;
};

#define FINDING(id, name, rule) void rule(const struct evidence *evidence);
#include "analysis/findings/finding_table.h"
#undef FINDING

void verdict_write(const struct evidence *evidence, char out[FINDING_TEXT_MAX]);

/* `operator_name` may be NULL. The result is valid until the next one is added. */
struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
                            const char *operator_name, const char *format, ...) PRINTF_LIKE(4);
/* Gives it a stake's time, object and functions. */
void finding_describe(const struct evidence *evidence, struct finding *finding,
                      const struct stake *stake);
/* That, and claims the stake. */
void finding_claim(const struct evidence *evidence, struct finding *finding,
                   const struct stake *stake);
/* That, and a sentence that names the functions. */
void finding_explain(const struct evidence *evidence, struct finding *finding,
                     const struct stake *stake);
/* The same, where a native library's functions would only repeat the headline. */
void finding_explain_own(const struct evidence *evidence, struct finding *finding,
                         const struct stake *stake);
/* For time that is known by other means than a stake. */
void finding_set_time(const struct evidence *evidence, struct finding *finding, double seconds);
/* Adds a sentence to the advice. */
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* The most that a fix could save, as a share of its time. It ends the advice. */
void finding_promise(struct finding *finding, double share);
/* The same, for the time of one core if it were spread over all the job's. */
void finding_promise_spread(const struct evidence *evidence, struct finding *finding);
/* A negative value is unknown. */
void finding_figure(struct finding *finding, const char *name, double value);
void finding_add_load(struct finding *finding, const struct load *load);
bool is_found(const struct evidence *evidence, enum finding_kind kind);

struct phrase {
    char text[2 * FRAME_TEXT_MAX];
};

struct number_text share_text(double share);
struct number_text cores_text(double cores);
/* The job's cores. */
struct number_text limit_text(const struct evidence *evidence);
struct number_text seconds_text(double seconds);
/* "82% of the time (4.1 s)". Where `metric`, a part of the tree's wall time, shows that it was one
 * phase of the run: "40% of the time (from 2.00 s to 6.10 s)". It may be M_NONE. */
struct phrase time_phrase(const struct evidence *evidence, double seconds, enum metric_id metric);
/* `before` and the text, or nothing if that is NULL. A long text keeps its end. */
struct phrase phrase_if(const char *before, const char *text);
/* "decode (transforms.py:40)", or two such, if they have most of the time. Else it is empty. */
struct phrase place_phrase(const struct evidence *evidence, const struct functions *functions,
                           bool is_running);

/* For the start of a sentence. */
static inline const char *subject_of(const struct stake *stake)
{
    return stake->operator_name ? stake->operator_name : "The job";
}
