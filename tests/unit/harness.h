/* A thin layer over CUnit. Each file is a suite, and its tests register themselves. */
#pragma once

#include <CUnit/CUnit.h>

#include "base/base.h"

struct test {
    const char *file, *name;
    int line;
    void (*run)(void);
    struct test *next;
};

#define TEST(name)                                                      \
    static void name(void);                                             \
    __attribute__((constructor)) static void register_##name(void)      \
    {                                                                   \
        static struct test test = {__FILE__, #name, __LINE__, name, 0}; \
        harness_register(&test);                                        \
    }                                                                   \
    static void name(void)

/* Each evaluates its arguments once, and is true if it held. Like CUnit, they belong to the thread
 * that runs the test. */
#define CHECK(condition) harness_check(__FILE__, __LINE__, #condition, (condition))
#define CHECK_INT(actual, expected) \
    harness_check_int(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
#define CHECK_NEAR(actual, expected, tolerance)                                           \
    harness_check_near(__FILE__, __LINE__, #actual, (double)(actual), (double)(expected), \
                       (double)(tolerance))
/* NULL equals only NULL. */
#define CHECK_TEXT(actual, expected) \
    harness_check_text(__FILE__, __LINE__, #actual, (actual), (expected))
#define CHECK_CONTAINS(text, part) harness_check_contains(__FILE__, __LINE__, #text, (text), (part))

/* Ends the test unless it holds. */
#define REQUIRE(condition)                                           \
    ((condition) ? (void)harness_check(__FILE__, __LINE__, "", true) \
                 : harness_fail_now(__FILE__, __LINE__, #condition))

#define SKIP(reason)          \
    do {                      \
        harness_skip(reason); \
        return;               \
    } while (0)

/* An empty folder of the current test's own, removed when the test ends. */
const char *scratch_dir(void);
/* Writes a file in it, making folders. The full path is valid until the test ends. */
const char *scratch_write(const char *relative_path, const char *text);
/* The full path of a name in it, likewise. */
const char *scratch_path(const char *relative_path);
/* Removes a folder and all that is in it. */
bool scratch_remove(const char *path);

void harness_register(struct test *test);
bool harness_check(const char *file, int line, const char *source, bool holds);
bool harness_check_int(const char *file, int line, const char *source, int64_t actual,
                       int64_t expected);
bool harness_check_near(const char *file, int line, const char *source, double actual,
                        double expected, double tolerance);
bool harness_check_text(const char *file, int line, const char *source, const char *actual,
                        const char *expected);
bool harness_check_contains(const char *file, int line, const char *source, const char *text,
                            const char *part);
_Noreturn void harness_fail_now(const char *file, int line, const char *source);
void harness_skip(const char *reason);
