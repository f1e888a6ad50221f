/* The summary's MPI calls. */
#include "export/summary/sections.h"

enum { NS_DECIMALS = 9, CALL_ROWS = 4, COST_SHOWN_PERCENT = 1 };

void summary_mpi_json(const struct summary *summary, struct encoder *json)
{
    const struct mpi_totals *totals = &summary->mpi;

    if (!totals->ranks) {
        encode_text(json, "mpi", NULL);
        return;
    }
    encode_begin(json, "mpi", true, 0);
    encode_number(json, "ranks", totals->ranks, 0);
    encode_number(json, "useful_s", totals->elapsed_ns - totals->mpi_ns, NS_DECIMALS);
    encode_number(json, "mpi_s", totals->mpi_ns, NS_DECIMALS);
    encode_number(json, "sampled_s", totals->sampled_ns, NS_DECIMALS);
    encode_number(json, "adapter_s", totals->cost_ns, NS_DECIMALS);
    encode_begin(json, "calls", false, 0);
    for (size_t i = 0; i < totals->call_count; i++) {
        const struct mpi_call_total *call = &totals->calls[i];
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", call->name);
        encode_number(json, "count", call->count, 0);
        encode_number(json, "wall_s", call->ns, NS_DECIMALS);
        encode_number(json, "bytes", call->bytes, 0);
        encode_number(json, "untimed", call->untimed, 0);
        json->as->end(json, true);
    }
    json->as->end(json, false);
    json->as->end(json, true);
}

static void add_calls(const struct mpi_totals *totals, struct buffer *out)
{
    static const char *const titles[] = {"MPI call", "count", "wall s", "bytes"};
    struct table table = {.columns = COUNT_OF(titles), .last_right = COUNT_OF(titles) - 1};

    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add(&table, "%s", titles[i]);
    for (size_t i = 0; i < totals->call_count && i < CALL_ROWS; i++) {
        const struct mpi_call_total *call = &totals->calls[i];
        table_add(&table, "%s", call->name);
        table_add(&table, "%s", text_fixed(call->count, 0).text);
        table_add(&table, "%s%s", call->untimed ? "~" : "",
                  text_decimal((double)call->ns / NS_PER_S, 2).text);
        table_add(&table, "%s", call->bytes ? text_bytes(call->bytes).text : "-");
    }
    table_finish(&table, out);
    if (totals->call_count > CALL_ROWS)
        buffer_printf(out, "(%zu more)\n", totals->call_count - CALL_ROWS);
}

static void add_cost(const struct mpi_totals *totals, struct buffer *out)
{
    double percent = 100 * (double)totals->cost_ns / (double)max64(1, totals->elapsed_ns);

    if (totals->untimed)
        buffer_printf(out,
                      "%s polls came too fast to time each one, so their ~%s s are an estimate.\n",
                      text_fixed(totals->untimed, 0).text,
                      text_decimal((double)totals->sampled_ns / NS_PER_S, 2).text);
    if (percent >= COST_SHOWN_PERCENT)
        buffer_printf(out, "Measuring the calls took about %s%% of the time (%s s).\n",
                      text_decimal(percent, 0).text,
                      text_decimal((double)totals->cost_ns / NS_PER_S, 2).text);
}

void summary_mpi_text(const struct summary *summary, struct buffer *out)
{
    const struct mpi_totals *totals = &summary->mpi;
    int64_t rank = summary->run.rank;

    if (!totals->ranks)
        return;
    buffer_add_char(out, '\n');
    if (totals->call_count)
        add_calls(totals, out);
    add_cost(totals, out);
    if (totals->ranks > 1)
        buffer_printf(out, "%s ranks spent", text_fixed(totals->ranks, 0).text);
    else if (rank != UNKNOWN)
        buffer_printf(out, "Rank %s spent", text_fixed(rank, 0).text);
    else
        buffer_add_text(out, "It spent");
    buffer_printf(
        out, " %s%% of the time in MPI. `mssample cluster` compares the ranks in recordings.\n",
        text_decimal(100 * (double)totals->mpi_ns / (double)max64(1, totals->elapsed_ns), 0).text);
}
