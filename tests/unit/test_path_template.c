#include "config/path_template.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "tests/unit/harness.h"

static void check_expansion(const char *path, struct path_values values, const char *expected)
{
    char *expanded = NULL;

    CHECK_INT(path_template_expand(path, &values, &expanded), 0);
    CHECK_TEXT(expanded, expected);
    free(expanded);
}

TEST(every_placeholder_expands)
{
    struct path_values values = {"n1", 812, 3, 1769903999 * NS_PER_S, 17};
    check_expansion("{task}/{rank}", values, "17/3");
    check_expansion("{host}/{pid}-{rank}-{time}.mss", values, "n1/812-3-20260131T235959Z.mss");
}

TEST(no_rank_expands_to_zero)
{
    check_expansion("{rank}", (struct path_values){.rank = UNKNOWN}, "0");
}

TEST(doubled_braces_stand_for_one)
{
    check_expansion("{{pid}}{{{pid}}}", (struct path_values){.pid = 7}, "{pid}{7}");
}

TEST(a_host_name_cannot_add_a_folder)
{
    check_expansion("{host}.mss", (struct path_values){.host = "../a"}, ".._a.mss");
}

TEST(a_path_that_cannot_expand_is_refused)
{
    CHECK_INT(path_template_check("run/{rnak}.mss"), -EINVAL);
    CHECK_TEXT(error_message(), "unknown placeholder '{rnak}'; did you mean '{rank}'?");
    CHECK_INT(path_template_check("run/{rank"), -EINVAL);
    CHECK_INT(path_template_check("run/}"), -EINVAL);
    CHECK_INT(path_template_check(""), -EINVAL);
}
