/* The job's TCP traffic and its peers. */
#include "export/summary/sections.h"

void summary_network_keys(const struct summary *summary, struct encoder *json)
{
    (void)summary;
    (void)json;
}

void summary_say_network(const struct summary *summary, struct buffer *out)
{
    (void)summary;
    (void)out;
}
