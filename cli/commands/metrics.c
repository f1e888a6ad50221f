/* `mssample metrics`: prints the table of metrics, which is also docs/metrics.md. */
#include "cli/commands/commands.h"
#include "store/metric.h"

static void add_table(struct buffer *text, bool is_hidden)
{
    buffer_add_text(text, "| Metric | Scopes | Unit | Meaning |\n|---|---|---|---|\n");
    for (enum metric_id id = 1; id < METRIC_COUNT; id++) {
        if (metrics[id].hidden != is_hidden)
            continue;
        buffer_printf(text, "| `%s` |", metrics[id].name);
        for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
            if (metric_applies(id, scope))
                buffer_printf(text, " %s", scope_names[scope]);
        buffer_printf(text, " | %s | %s |\n", units[metrics[id].unit].shown, metrics[id].help);
    }
}

static int run(const struct arguments *arguments)
{
    struct buffer text = {0};

    if (arguments->operand_count)
        return command_refuse("metrics takes no argument");
    buffer_add_text(&text, "# Metrics\n\nThis is the output of `mssample metrics`. In the scopes "
                           "`system` and `cpu`, 100 percent is the "
                           "whole machine, or that CPU. Elsewhere it is one core, or for `gpu.` "
                           "metrics one device.\n\n");
    add_table(&text, false);
    buffer_add_text(
        &text,
        "\nThese are exported only when `--metric` names them, or `--scope` names `sampler`.\n\n");
    add_table(&text, true);
    return command_print(&text);
}

const struct command metrics_command = {
    .name = "metrics",
    .usage = "  mssample metrics\n",
    .about = "Lists every metric, as Markdown.",
    .examples = "  mssample metrics | grep memory\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
