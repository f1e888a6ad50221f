/* The commands that a job ran, and those that held its memory. */
#include "export/summary/sections.h"

void summary_command_keys(const struct summary *summary, const struct row *process,
                          struct encoder *json)
{
    (void)summary;
    (void)process;
    (void)json;
}

void summary_memory_keys(const struct summary *summary, struct encoder *json)
{
    (void)summary;
    (void)json;
}

void summary_commands_text(const struct summary *summary, struct buffer *out)
{
    (void)summary;
    (void)out;
}

void summary_say_peak_holders(const struct summary *summary, struct buffer *out)
{
    (void)summary;
    (void)out;
}
