/* Whatever befalls an interpreter's memory, at whatever moment, the reader gives sound text.
 * The input's first byte picks a version. The rest are changes to a sound image. */
#include <stdlib.h>

#include "base/text.h"
#include "tests/unit/fake_python.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct change {
    uint8_t read; /* that it comes before */
    uint8_t kind;
    uint16_t word;
    uint32_t value;
};

static struct span changes;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void apply_changes(void)
{
    size_t words = fake_python.used / 8;
    struct change change;

    for (size_t at = 0; at + sizeof change <= changes.len; at += sizeof change) {
        memcpy(&change, changes.at + at, sizeof change);
        uint64_t address = FAKE_START + change.word % words * 8;
        if (change.read != (uint8_t)fake_python.reads)
            continue;
        if (change.kind % 4 == 0) /* a pointer into the image */
            fake_python_put(address, FAKE_START + change.value % words * 8, 8);
        else if (change.kind % 4 == 1)
            fake_python_put(address, (uint64_t)(int32_t)change.value << (change.kind / 4), 8);
        else
            fake_python_put(address + change.kind / 4 % 8, change.value,
                            change.kind % 4 == 2 ? 1 : 4);
    }
}

static void check_text(const char *text)
{
    char clean[STR_TEXT_MAX];

    text_clean(span_from(text), clean, sizeof clean);
    require(strcmp(text, clean) == 0);
}

static void ask_everything(struct python *python)
{
    static struct walk walk;
    char name[PYTHON_NAME_MAX];
    struct python_rank found;
    bool is_collecting;
    int holder;

    int status = python_walk(python, FAKE_PID, &walk, &is_collecting);
    require((status == 0) == (walk.count > 0) && walk.count <= WALK_FRAMES_MAX);
    require(changes.len >= sizeof(struct change) || walk.count == FAKE_DEPTH);
    for (size_t i = 0; i < walk.count; i++) {
        check_text(walk.frames[i].name);
        check_text(walk.frames[i].file ? walk.frames[i].file : "");
        require(walk.frames[i].line >= 0);
    }
    python_thread_name(python, FAKE_PID, name);
    check_text(name);
    python_gil(python, fake_python.gil, &holder);
    python_joined_tid(python, FAKE_PID);
    if (python_find_rank(python, &found) == 0)
        require(found.rank >= 0 && found.rank < found.world_size &&
                strlen(found.meeting) < sizeof found.meeting);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pythons pythons = {0};
    struct python *python;
    char version[PYTHON_VERSION_MAX];

    if (!size)
        return 0;
    fake_python_build(9 + data[0] % 6, data[0] / 6 % 2);
    changes = span_of((const char *)data + 1, size - 1);
    fake_python.before_read = apply_changes;
    int status = fake_python_open(&pythons, &python, version);
    require(status == 0 || changes.len >= sizeof(struct change));
    for (int round = 0; round < 2 && status == 0; round++)
        ask_everything(python);
    python_close(python);
    pythons_free(&pythons);
    return 0;
}
