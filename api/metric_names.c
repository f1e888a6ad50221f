/* The names that a series may be asked for by. */
#include "api/handle.h"
#include "base/error.h"

int mss_get_metric(int index, const char **scope, const char **metric)
{
    int place = 0;

    if (!scope || !metric)
        return error_set(-EINVAL, "the place for a name is NULL");
    for (enum scope each = 0; each < SCOPE_COUNT; each++) {
        for (enum metric_id id = 1; id < METRIC_COUNT; id++) {
            if (!metric_applies(id, each) || place++ != index)
                continue;
            *scope = scope_names[each];
            *metric = metrics[id].name;
            return 0;
        }
    }
    return error_set(-ENOENT, "there is no metric %d; they go from 0 to %d", index, place - 1);
}
