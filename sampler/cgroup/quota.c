/* CPU quotas, and the throttling that they cause.
 *
 * A cgroup counts only the throttling that is due to its own quota. A parent's may bind though it
 * is no tighter, since siblings share it. So every level that has a quota is read. */
#include "sampler/cgroup/internal.h"

static int64_t read_millicores(struct tick *tick, const struct controller *cpu, size_t level)
{
    struct span folder = folder_at(cpu, level);
    int64_t quota = UNKNOWN;
    int64_t period = UNKNOWN;
    struct span text;

    if (!cpu->is_v2) {
        quota = folder_read_number(tick, folder, "cpu.cfs_quota_us", NULL);
        period = quota > 0 ? folder_read_number(tick, folder, "cpu.cfs_period_us", NULL) : UNKNOWN;
    } else if (folder_read(tick, folder, "cpu.max", NULL, &text)) {
        quota = cgroup_next_number(&text);
        period = cgroup_next_number(&text);
    }
    return quota > 0 && period > 0 ? round64(1000.0 * (double)quota / (double)period) : UNKNOWN;
}

void quotas_release(struct tick *tick, struct home *home)
{
    for (int i = 0; i < home->quota_count; i++)
        proc_release(&tick->files, &home->quotas[i].stat);
}

void quotas_read(struct tick *tick, struct home *home)
{
    struct quota found[QUOTAS_MAX];
    int count = 0;

    for (size_t level = own_level(&home->cpu); level && count < QUOTAS_MAX;
         level = level_above(&home->cpu, level)) {
        int64_t millicores = read_millicores(tick, &home->cpu, level);
        if (millicores == UNKNOWN)
            continue;
        found[count] = (struct quota){.level = level, .first_us = UNKNOWN};
        for (int i = 0; i < home->quota_count; i++) {
            if (home->quotas[i].level == level) {
                found[count] = home->quotas[i];
                home->quotas[i].stat = (struct held){0};
            }
        }
        found[count++].millicores = millicores;
    }
    quotas_release(tick, home);
    memcpy(home->quotas, found, (size_t)count * sizeof *found);
    home->quota_count = count;
}

static const struct quota *tightest_quota(const struct home *home)
{
    const struct quota *tightest = NULL;

    for (int i = 0; i < home->quota_count; i++)
        if (!tightest || home->quotas[i].millicores <= tightest->millicores)
            tightest = &home->quotas[i];
    return tightest;
}

const struct quota *quota_that_binds(const struct home *home)
{
    const struct quota *binding = tightest_quota(home);

    for (int i = 0; i < home->quota_count; i++)
        if (home->quotas[i].throttled_us > binding->throttled_us)
            binding = &home->quotas[i];
    return binding;
}

static struct span folder_of(const struct home *home, const struct quota *quota)
{
    return folder_at(&home->cpu, quota ? quota->level : 0);
}

/* The growth since the last call, or UNKNOWN. The levels' times overlap, so they are not summed. */
static int64_t read_throttling(struct tick *tick, struct home *home)
{
    const struct quota *binding = quota_that_binds(home);
    int64_t before_us = binding ? binding->throttled_us : 0;
    bool is_known = home->cpu.is_found && !binding;
    struct span text;

    for (struct quota *quota = home->quotas; quota < home->quotas + home->quota_count; quota++) {
        if (!folder_read(tick, folder_of(home, quota), "cpu.stat", &quota->stat, &text))
            continue;
        int64_t time =
            procfs_find_value(text, home->cpu.is_v2 ? "throttled_usec " : "throttled_time ");
        if (time == UNKNOWN)
            continue;
        int64_t time_us = home->cpu.is_v2 ? time : time / NS_PER_US;
        quota->first_us = quota->first_us == UNKNOWN ? time_us : quota->first_us;
        quota->throttled_us = max64(quota->throttled_us, time_us - quota->first_us);
        is_known = true;
    }
    binding = quota_that_binds(home);
    return !is_known ? UNKNOWN : binding ? binding->throttled_us - before_us : 0;
}

static bool shares_quota_with_earlier(const struct tick *tick, const struct home *home)
{
    LIST_EACH (struct home, other, &limits_of(tick)->homes, link) {
        if (other == home)
            break;
        if (folder_equals(folder_of(other, quota_that_binds(other)),
                          folder_of(home, quota_that_binds(home))))
            return true;
    }
    return false;
}

void quotas_read_throttling(struct tick *tick)
{
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        int64_t grown_us = read_throttling(tick, home);
        if (grown_us == UNKNOWN)
            continue;
        home->throttled_us = add_saturating(max64(0, home->throttled_us), grown_us);
        slow_counter_add(&limits_of(tick)->throttled,
                         shares_quota_with_earlier(tick, home) ? 0 : grown_us);
    }
}

static struct span tightest_folder(const struct home *home)
{
    return folder_of(home, tightest_quota(home));
}

static bool holds_every_home(const struct tick *tick, struct span folder)
{
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link)
        if (!folder_holds(folder, own_folder_of(&home->cpu)))
            return false;
    return true;
}

int64_t quotas_total_millicores(const struct tick *tick)
{
    const struct home *first = first_home(tick);
    int64_t total = 0;

    if (!first)
        return UNKNOWN;
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        if (!home->quota_count)
            return UNKNOWN;
        if (!home_is_inside_another(tick, home, tightest_folder))
            total = add_saturating(total, tightest_quota(home)->millicores);
    }
    for (int i = 0; i < first->quota_count; i++)
        if (holds_every_home(tick, folder_of(first, &first->quotas[i])))
            total = min64(total, first->quotas[i].millicores);
    return total;
}
