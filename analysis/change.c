/* The interval is Fieller's for a ratio of means: every ratio r for which Welch's t test can't tell
 * the second mean from r times the first. Unlike a test on logarithms, it copes with zeros.
 * Nothing here calls libm, which the library doesn't link. */
#include "analysis/change.h"

#include <math.h>
#include <stdio.h>

enum { LEAST_PERCENT = 1, SAME_WITHIN_PERCENT = 10 };

const char *const verdict_names[] = {"unknown", "same", "higher", "lower"};

void spread_add(struct spread *spread, int64_t value)
{
    if (value < 0) {
        spread->nulls++;
        return;
    }
    double earlier = (double)spread->runs++, gap = (double)value - spread->mean;
    spread->mean += gap / (earlier + 1);
    if (earlier > 0)
        spread->variance += gap * gap / (earlier + 1) - spread->variance / earlier;
}

int64_t spread_mean(struct spread spread)
{
    return spread.nulls || !spread.runs ? UNKNOWN : round64(spread.mean);
}

static double square_root(double value)
{
    double root = value + 1;

    if (value <= 0)
        return 0;
    while ((root + value / root) / 2 < root)
        root = (root + value / root) / 2;
    return root;
}

/* Student's density at t = sqrt(degrees) * 2u / (1 - u^2), per unit of u and less a constant. */
static double density(double u, int64_t degrees)
{
    double factor = (1 - u * u) / (1 + u * u), product = 1 / (1 + u * u);

    for (int64_t power = degrees - 1; power; power /= 2) {
        product *= power % 2 ? factor : 1;
        factor *= factor;
    }
    return product;
}

/* The square of the t that is exceeded, either way, with that risk. */
static double critical_square(int64_t degrees, double risk)
{
    enum { STEPS = 1024, DEGREES_MAX = 200 };
    double masses[STEPS], tail = 0;
    int step = STEPS - 1;

    degrees = clamp64(degrees, 1, DEGREES_MAX);
    for (int i = 0; i < STEPS; i++) {
        masses[i] = density((i + 0.5) / STEPS, degrees);
        tail += risk * masses[i];
    }
    while (step > 0 && masses[step] < tail)
        tail -= masses[step--];
    double u = (step + 1 - tail / masses[step]) / STEPS, tangent = 2 * u / (1 - u * u);
    return (double)degrees * tangent * tangent;
}

/* Welch and Satterthwaite's, rounded down. The errors are those of the means, squared. */
static int64_t degrees_of(struct spread before, struct spread after, const double errors[2])
{
    double first = errors[0] * after.mean * after.mean;
    double second = errors[1] * before.mean * before.mean;

    if (first <= 0 || second <= 0)
        return (errors[0] > 0 ? before.runs : after.runs) - 1;
    double share = first / (first + second);
    return (int64_t)(1e-9 + 1 / (share * share / (double)(before.runs - 1) +
                                 (1 - share) * (1 - share) / (double)(after.runs - 1)));
}

static double percent_of(double part, double whole)
{
    if (whole <= 0)
        return part > 0 ? INFINITY : 0;
    return (double)(round64(1e4 * part / whole) - 10000) / 100;
}

/* A lone run is taken to vary by the same share as the other side's. Zeros show no such share. */
static bool shows_noise(struct spread side, struct spread other)
{
    return side.runs > 1 || (other.runs > 1 && (other.mean > 0 || side.mean <= 0));
}

static double squared_error(struct spread side, struct spread other)
{
    return side.variance / (double)side.runs + (other.runs == 1 ? side.variance : 0);
}

struct change change_between(struct spread before, struct spread after, double risk)
{
    if (spread_mean(before) == UNKNOWN || spread_mean(after) == UNKNOWN)
        return (struct change){NAN, NAN, NAN};
    double percent = percent_of(after.mean, before.mean);
    if (!shows_noise(before, after) || !shows_noise(after, before))
        return (struct change){percent, NAN, NAN};
    const double errors[2] = {squared_error(before, after), squared_error(after, before)};
    if (errors[0] <= 0 && errors[1] <= 0)
        return (struct change){percent, percent, percent};

    /* The ends are the roots of a r^2 - 2 b r + c. A mean that may be 0 leaves one open. */
    double critical = critical_square(degrees_of(before, after, errors), risk);
    double a = before.mean * before.mean - critical * errors[0];
    double b = before.mean * after.mean;
    double c = after.mean * after.mean - critical * errors[1];
    double sum = b + square_root(critical * (a * errors[1] + after.mean * after.mean * errors[0]));
    return (struct change){percent, c > 0 ? percent_of(c, sum) : -100,
                           a > 0 ? percent_of(sum, a) : INFINITY};
}

enum verdict change_verdict(struct change change)
{
    if (change.low > LEAST_PERCENT)
        return VERDICT_HIGHER;
    if (change.high < -LEAST_PERCENT)
        return VERDICT_LOWER;
    return change.low >= -SAME_WITHIN_PERCENT && change.high <= SAME_WITHIN_PERCENT
               ? VERDICT_SAME
               : VERDICT_UNKNOWN;
}

int64_t change_runs_needed(struct spread before, struct spread after, double percent)
{
    struct spread *fewer = before.runs < after.runs ? &before : &after;
    const struct spread *more = fewer == &before ? &after : &before;

    if (fewer->runs == 1 && more->mean > 0)
        fewer->variance = more->variance * fewer->mean * fewer->mean / (more->mean * more->mean);
    for (int64_t runs = fewer->runs + 1; runs <= CHANGE_RUNS_MAX; runs++) {
        before.runs = max64(before.runs, runs);
        after.runs = max64(after.runs, runs);
        struct change change = change_between(before, after, CHANGE_RISK);
        if (change.low > percent || change.high < percent)
            return runs;
    }
    return UNKNOWN;
}

static struct number_text signless(double percent)
{
    return text_decimal(fabs(percent), fabs(percent) < 99.95 ? 1 : 0);
}

static const char *sign_of(double percent)
{
    return fabs(percent) < 0.05 ? "" : percent < 0 ? "-" : "+";
}

struct change_text change_text(double percent)
{
    struct change_text out = {"a rise from 0"};

    if (!isinf(percent))
        snprintf(out.text, sizeof out.text, "%s%s%%", sign_of(percent), signless(percent).text);
    return out;
}

struct change_text change_interval_text(struct change change)
{
    struct change_text out = {""};

    if (isnan(change.low) || isinf(change.low))
        return out;
    if (isinf(change.high) && change.low <= -100)
        return (struct change_text){"anything"};
    if (isinf(change.high))
        snprintf(out.text, sizeof out.text, "%s%s%% or above", sign_of(change.low),
                 signless(change.low).text);
    else
        snprintf(out.text, sizeof out.text, "%s%s%% to %s%s%%", sign_of(change.low),
                 signless(change.low).text, sign_of(change.high), signless(change.high).text);
    return out;
}
