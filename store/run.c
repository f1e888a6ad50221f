#include "store/run.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"

const char *const run_mode_names[RUN_MODE_COUNT] = {"system", "attached", "launched", "imported"};

void run_init(struct run *run)
{
    *run = (struct run){.rank = UNKNOWN, .pid = UNKNOWN, .exit_code = UNKNOWN, .signal = UNKNOWN};
    run->world_size = run->job = UNKNOWN;
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->command_count; i++)
        free(run->command[i]);
    for (size_t i = 0; i < run->note_count; i++)
        free(run->notes[i].text);
    free(run->command);
    run_init(run);
}

bool run_copy(struct run *run, const struct run *from)
{
    bool whole = true;

    run_free(run);
    *run = *from;
    run->command = NULL;
    run->command_count = run->note_count = 0;
    for (size_t i = 0; i < from->command_count; i++)
        whole = whole && run_add_argument(run, span_from(from->command[i]));
    for (size_t i = 0; i < from->note_count; i++)
        whole &= run_add_note(run, from->notes[i].is_warning, span_from(from->notes[i].text));
    return whole;
}

bool run_add_argument(struct run *run, struct span argument)
{
    size_t count = run->command_count;
    if ((count & (count - 1)) == 0) {
        char **grown = realloc(run->command, (count ? count * 2 : 1) * sizeof *grown);
        if (!grown)
            return false;
        run->command = grown;
    }
    run->command[count] = text_clean_copy(argument);
    run->command_count += run->command[count] != NULL;
    return run->command_count > count;
}

static void drop_arguments(struct run *run)
{
    /* A process that sets its title puts its arguments in the first word. */
    bool is_title = run->command_count == 1 && run->mode != RUN_LAUNCHED;

    while (run->command_count > 1)
        free(run->command[--run->command_count]);
    if (run->command_count == 0)
        return;
    char *program = run->command[0];
    if (is_title)
        program[strcspn(program, " ")] = '\0';
    const char *name = program + files_folder_len(program);
    memmove(program, name, strlen(name) + 1);
}

bool run_add_command(struct run *run, struct span words, bool keeps_arguments)
{
    struct buffer masked = {0};

    secrets_mask(words, &masked);
    bool whole = !masked.failed;
    words = buffer_span(&masked);
    for (struct span word; whole && span_next_field(&words, '\0', &word);)
        whole = run_add_argument(run, word);
    buffer_free(&masked);
    if (!keeps_arguments)
        drop_arguments(run);
    return whole;
}

bool run_redact(struct run *run)
{
    run->host[0] = '\0';
    drop_arguments(run);
    if (run->note_count == 0)
        return true;
    while (run->note_count)
        free(run->notes[--run->note_count].text);
    return run_add_note(run, false, span_from("The run's notes and warnings were redacted."));
}

bool run_add_note(struct run *run, bool is_warning, struct span text)
{
    for (size_t i = 0; i < run->note_count; i++)
        if (span_equals(text, run->notes[i].text))
            return true;
    if (run->note_count == NOTES_MAX)
        return true;
    char *copy = text_clean_copy(text);
    if (copy)
        run->notes[run->note_count++] = (struct note){copy, is_warning};
    return copy != NULL;
}
