/* What a rule writes its findings with. A wrong finding is worse than none, so where the evidence
 * is thin, a rule says nothing. */
#pragma once

#include "analysis/findings/stake.h"

/* Of the run after start-up, for most causes. */
#define MATTERS_SHARE 0.25

#define FINDING(id, name, rule) void rule(const struct evidence *evidence);
#include "analysis/findings/finding_table.h"
#undef FINDING

void verdict_write(const struct evidence *evidence, char out[FINDING_TEXT_MAX]);

/* As drafts_add, with its headline. */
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
/* As finding_promise, for the time of one core if it were spread over all the job's. */
void finding_promise_spread(const struct evidence *evidence, struct finding *finding);
void finding_add_load(struct finding *finding, const struct load *load);
bool is_found(const struct evidence *evidence, enum finding_kind kind);

struct number_text cores_text(double cores);
/* The job's cores. */
struct number_text limit_text(const struct evidence *evidence);
/* "82% of the time (4.1 s)". Where `metric`, a part of the tree's wall time, shows that it was one
 * phase of the run: "40% of the time (from 2.00 s to 6.10 s)". It may be M_NONE. */
struct phrase time_phrase(const struct evidence *evidence, double seconds, enum metric_id metric);
/* "decode (transforms.py:40)", or two such, if they have most of the time. Else it is empty. */
struct phrase place_phrase(const struct evidence *evidence, const struct functions *functions,
                           bool is_running);

/* For the start of a sentence. */
static inline const char *subject_of(const struct stake *stake)
{
    return stake->operator_name ? stake->operator_name : "The job";
}
