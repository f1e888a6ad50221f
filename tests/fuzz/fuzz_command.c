/* Any command line keeps its count of arguments, fits its bound, and hides a password after it. */
#include <stdlib.h>

#include "base/secrets.h"
#include "base/text.h"
#include "store/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PLANTED "\x01planted\x02"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static size_t count_of(struct span text, const char *part, size_t len)
{
    size_t count = 0;

    for (size_t at = 0; text.at && at + len <= text.len; at++)
        count += memcmp(text.at + at, part, len) == 0;
    return count;
}

static void check_stored(struct span words)
{
    char *command = command_make(words);
    char clean[ATTRIBUTE_TEXT_MAX + 1];
    struct buffer cut = {0};

    text_clean(span_from(command), clean, sizeof clean);
    require(strcmp(command, clean) == 0);
    command_add_cut(&cut, span_from(command), 40);
    require(cut.len <= 40);
    buffer_free(&cut);
    free(command);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char last[] = "\0--password=" PLANTED;
    struct span input = span_of((const char *)data, size);
    struct buffer longer = {0}, masked = {0};

    check_stored(command_unpadded(input));
    buffer_add(&longer, data, size);
    buffer_add(&longer, last, sizeof last);
    secrets_mask(buffer_span(&longer), &masked);
    require(count_of(buffer_span(&masked), "", 1) == count_of(buffer_span(&longer), "", 1));
    require(count_of(buffer_span(&masked), PLANTED, strlen(PLANTED)) <=
            count_of(input, PLANTED, strlen(PLANTED)));
    buffer_free(&longer);
    buffer_free(&masked);
    return 0;
}
