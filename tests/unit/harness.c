/* unit_tests [PART...] runs every test, or those whose name or file name contains a PART. */
#include "tests/unit/harness.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "tests/unit/faults.h"

struct scratch_path {
    struct scratch_path *next;
    char text[];
};

static struct test *tests;
static unsigned skipped;
static char scratch_root[PATH_MAX];
static struct scratch_path *scratch_paths;

static bool comes_before(const struct test *a, const struct test *b)
{
    int order = strcmp(a->file, b->file);
    return order ? order < 0 : a->line < b->line;
}

/* Sorted, because constructors run in no promised order. */
void harness_register(struct test *test)
{
    struct test **at = &tests;
    while (*at && comes_before(*at, test))
        at = &(*at)->next;
    test->next = *at;
    *at = test;
}

PRINTF_LIKE(4) static bool record(const char *file, int line, bool holds, const char *format, ...)
{
    if (!holds) {
        va_list arguments;
        printf("%s:%d: FAILED %s: ", file, line, CU_get_current_test()->pName);
        va_start(arguments, format);
        vprintf(format, arguments);
        va_end(arguments);
        putchar('\n');
    }
    CU_assertImplementation(holds, (unsigned)line, format, file, "", CU_FALSE);
    return holds;
}

static const char *or_null(const char *text)
{
    return text ? text : "(null)";
}

bool harness_check(const char *file, int line, const char *source, bool holds)
{
    return record(file, line, holds, "%s", source);
}

bool harness_check_int(const char *file, int line, const char *source, int64_t actual,
                       int64_t expected)
{
    return record(file, line, actual == expected, "%s is %" PRId64 ", expected %" PRId64, source,
                  actual, expected);
}

bool harness_check_near(const char *file, int line, const char *source, double actual,
                        double expected, double tolerance)
{
    bool holds = actual >= expected - tolerance && actual <= expected + tolerance;
    return record(file, line, holds, "%s is %.12g, expected %.12g within %g", source, actual,
                  expected, tolerance);
}

bool harness_check_text(const char *file, int line, const char *source, const char *actual,
                        const char *expected)
{
    bool holds = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;
    return record(file, line, holds, "%s\n        is \"%s\"\n  expected \"%s\"", source,
                  or_null(actual), or_null(expected));
}

bool harness_check_contains(const char *file, int line, const char *source, const char *text,
                            const char *part)
{
    return record(file, line, text && strstr(text, part), "%s\n     is \"%s\"\n  lacks \"%s\"",
                  source, or_null(text), part);
}

void harness_fail_now(const char *file, int line, const char *source)
{
    record(file, line, false, "%s (last error: \"%s\")", source, error_message());
    CU_assertImplementation(CU_FALSE, (unsigned)line, source, file, "", CU_TRUE);
    abort(); /* CUnit has jumped out of the test */
}

void harness_skip(const char *reason)
{
    printf("skipped %s: %s\n", CU_get_current_test()->pName, reason);
    skipped++;
}

const char *scratch_dir(void)
{
    if (!scratch_root[0]) {
        const char *parent = getenv("TMPDIR");
        char path[PATH_MAX];
        if (!parent || !*parent) /* fixtures are many small files, which a disk makes slow */
            parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
        snprintf(path, sizeof path, "%s/mssample-test-XXXXXX", parent);
        REQUIRE(mkdtemp(path));
        memcpy(scratch_root, path, sizeof path);
    }
    return scratch_root;
}

static char *new_path(const char *relative_path)
{
    size_t size = strlen(scratch_dir()) + strlen(relative_path) + sizeof "/";
    struct scratch_path *path = malloc(sizeof *path + size);
    REQUIRE(path);
    path->next = scratch_paths;
    scratch_paths = path;
    snprintf(path->text, size, "%s/%s", scratch_root, relative_path);
    return path->text;
}

const char *scratch_path(const char *relative_path)
{
    return new_path(relative_path);
}

const char *scratch_write(const char *relative_path, const char *text)
{
    char *path = new_path(relative_path);

    for (char *slash = path + strlen(scratch_root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        REQUIRE(mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
    }
    /* In place, so that a descriptor held on a fixture sees the new text, as it would in /proc. */
    FILE *file = fopen(path, "we");
    REQUIRE(file);
    bool written = fputs(text, file) >= 0;
    REQUIRE(fclose(file) == 0 && written);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool scratch_remove(const char *path)
{
    enum { OPEN_FOLDERS_MAX = 16 };
    return nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) == 0;
}

static void end_test(void)
{
    faults_clear();
    while (scratch_paths) {
        struct scratch_path *next = scratch_paths->next;
        free(scratch_paths);
        scratch_paths = next;
    }
    if (scratch_root[0] && !scratch_remove(scratch_root))
        printf("could not remove %s: %s\n", scratch_root, strerror(errno));
    scratch_root[0] = '\0';
}

static bool is_chosen(const char *suite, const char *name, char **parts)
{
    for (char **part = parts; *part; part++)
        if (strstr(suite, *part) || strstr(name, *part))
            return true;
    return !*parts;
}

static bool add_chosen_tests(char **parts)
{
    CU_pSuite suite = NULL;

    for (const struct test *test = tests; test; test = test->next) {
        const char *file = basename(test->file);
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
        if (!is_chosen(name, test->name, parts))
            continue;
        if (!suite || strcmp(suite->pName, name) != 0)
            suite = CU_add_suite_with_setup_and_teardown(name, NULL, NULL, NULL, end_test);
        if (!suite || !CU_add_test(suite, test->name, test->run))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    /* Keeps what was printed before a crash, and leaves nothing for a forked child to repeat. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 1 || CU_initialize_registry() != CUE_SUCCESS || !add_chosen_tests(argv + 1) ||
        CU_run_all_tests() != CUE_SUCCESS) {
        printf("CUnit failed: %s\n", CU_get_error_msg());
        return EXIT_FAILURE;
    }
    unsigned run = CU_get_number_of_tests_run();
    unsigned failed = CU_get_number_of_tests_failed();
    CU_cleanup_registry();
    if (run == 0)
        printf("no test matches\n");
    else
        printf("%u tests, %u failed, %u skipped\n", run, failed, skipped);
    return run && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
