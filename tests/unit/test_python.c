/* The reader of CPython, on memory that no sound interpreter would have. */
#include <errno.h>

#include "tests/unit/fake_python.h"
#include "tests/unit/harness.h"

static struct pythons pythons;
static struct python *python;
static struct walk walk;
static bool is_collecting;
static const struct layout *const at = &fake_python.at;

static int walk_again(void)
{
    return python_walk(python, FAKE_PID, &walk, &is_collecting);
}

static void in_every_version(void (*check)(void))
{
    char version[PYTHON_VERSION_MAX];

    for (int minor = 9; layout_find(minor); minor++) {
        fake_python_build(minor, minor % 2);
        if (CHECK_INT(fake_python_open(&pythons, &python, version), 0) &&
            CHECK_INT(walk_again(), 0))
            check();
        python_close(python);
        pythons_free(&pythons);
    }
}

static void check_sound(void)
{
    char name[PYTHON_NAME_MAX];
    int holder = 0;

    CHECK_INT(walk.count, FAKE_DEPTH);
    CHECK_TEXT(walk.frames[1].name, "middle");
    CHECK_TEXT(walk.frames[1].file, "/lib/threading.py");
    CHECK_INT(walk.frames[1].line, 21);
    python_thread_name(python, FAKE_PID, name);
    CHECK_TEXT(name, "worker");
    CHECK_INT(python_joined_tid(python, FAKE_PID), FAKE_PID);
    CHECK(python_gil(python, fake_python.gil + 64, &holder) && holder == FAKE_PID);
    fake_python_put(fake_python.gil + at->gil_locked, 0, 4);
    CHECK(python_gil(python, fake_python.gil + 64, &holder) && holder == 0);
}

TEST(a_sound_interpreter_is_read_in_full)
{
    in_every_version(check_sound);
}

static void check_reads(void)
{
    char name[PYTHON_NAME_MAX];
    int holder;

    for (int i = 0; i < 2; i++) /* new code is in doubt */
        walk_again();
    fake_python.reads = 0;
    CHECK_INT(walk_again(), 0);
    CHECK(fake_python.reads <= 5);
    python_thread_name(python, FAKE_PID, name);
    fake_python.reads = 0;
    python_thread_name(python, FAKE_PID, name);
    CHECK(!python_gil(python, FAKE_START, &holder));
    CHECK_INT(fake_python.reads, 0);
}

TEST(what_is_known_is_not_read_again)
{
    in_every_version(check_reads);
}

static void check_cycle(void)
{
    fake_python_put(fake_python.frames[0] + at->frame_previous, fake_python.frames[1], 8);
    CHECK_INT(walk_again(), -EAGAIN);
    CHECK_INT(walk.count, 0);
}

TEST(a_cyclic_stack_is_dropped)
{
    in_every_version(check_cycle);
}

static void check_freed(void)
{
    fake_python_put(fake_python.codes[1], 0, 8);
    CHECK_INT(walk_again(), -EAGAIN);
}

TEST(a_stack_with_freed_code_is_dropped)
{
    in_every_version(check_freed);
}

static void check_replaced(void)
{
    fake_python_put(fake_python.names[1] + at->str_ascii, 'f', 1);
    if (at->code_serial)
        fake_python_put(fake_python.codes[1] + at->code_serial, 2, 4);
    CHECK_INT(walk_again(), 0);
    CHECK_TEXT(walk.frames[1].name, "fiddle");
}

TEST(code_that_is_replaced_in_place_is_read_anew)
{
    in_every_version(check_replaced);
}

static void replace_outermost(void)
{
    fake_python_put(fake_python.frames[0] + at->frame_status, (uint64_t)fake_python.reads % 3, 1);
}

static void check_torn(void)
{
    fake_python.before_read = replace_outermost;
    CHECK_INT(walk_again(), -EAGAIN);
}

TEST(a_stack_that_changes_under_every_read_is_dropped)
{
    in_every_version(check_torn);
}

static void check_collector(void)
{
    fake_python_put(fake_python.collector, 1, 4);
    CHECK(walk_again() == 0 && is_collecting);
    fake_python_put(fake_python.gil + at->gil_holder, 0, 8);
    CHECK(walk_again() == 0 && !is_collecting);
}

TEST(only_the_holder_of_the_gil_collects)
{
    in_every_version(check_collector);
}

static void check_rank(void)
{
    struct python_rank found;

    CHECK_INT(python_find_rank(python, &found), 0);
    CHECK(found.is_in_group && found.rank == 1 && found.world_size == 2);
    CHECK_TEXT(found.meeting, "1234");

    /* As from a PyTorch that keeps its rank elsewhere. */
    fake_python_put(fake_python.group + 24, 1 | UINT64_C(3) << 32, 8);
    CHECK_INT(python_find_rank(python, &found), 0);
    CHECK(!found.is_in_group && found.rank == 0 && found.world_size == 4);
    CHECK_TEXT(found.meeting, "29500");
}

TEST(a_groups_rank_is_believed_only_beside_its_size)
{
    in_every_version(check_rank);
}

TEST(a_free_threaded_build_is_refused)
{
    char version[PYTHON_VERSION_MAX];

    fake_python_build(14, true);
    char *table = memmem(fake_python.bytes, FAKE_BYTES, "xdebugpy", 8);
    REQUIRE(table);
    table[at->own_is_free_threaded] = 1;
    CHECK_INT(fake_python_open(&pythons, &python, version), -ENOTSUP);
    CHECK_TEXT(version, "3.14.1t");
    python_close(python);
    pythons_free(&pythons);
}
