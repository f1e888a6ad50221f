/* A request as people read it, as each scheduler takes it, and as JSON. */
#include <stdlib.h>

#include "cli/sizing.h"
#include "export/encoder.h"

enum { COLUMNS = 96, LABEL_COLUMNS = 8 };

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static long long mebibytes(int64_t bytes)
{
    return (long long)(bytes / MIB);
}

static bool needs_shm(const struct sizing *sizing)
{
    return sizing->shared_bytes >= REQUEST_SHARED_BYTES_MIN;
}

/* ---- Reasons ---- */

static void say_source(const struct sizing *sizing, const struct witness *witness,
                       struct buffer *out)
{
    if (sizing->recordings > 1)
        buffer_printf(out, "%s needs the most. ", witness->path);
}

static void say_memory(const struct sizing *sizing, struct buffer *out)
{
    say_source(sizing, &sizing->of_memory, out);
    request_say_memory(&sizing->of_memory.request, out);
    if (sizing->has_recording_per_rank && sizing->tasks_per_node > 1)
        buffer_printf(out, " The ranks of one node add up to %s.",
                      text_bytes(sizing->summed_bytes).text);
    buffer_printf(out, " The request adds a margin of %s, and rounds up.",
                  sizing->summed_bytes / 5 < REQUEST_MARGIN_BYTES_MIN
                      ? text_bytes(REQUEST_MARGIN_BYTES_MIN).text
                      : "20%");
    if (needs_shm(sizing))
        buffer_printf(out, " Up to %s is shared memory, so a container needs a larger /dev/shm.",
                      text_bytes(sizing->shared_bytes).text);
}

static void say_cpus(const struct sizing *sizing, struct buffer *out)
{
    say_source(sizing, &sizing->of_cpus, out);
    request_say_cpus(&sizing->of_cpus.request, out);
}

static void say_time(const struct sizing *sizing, struct buffer *out)
{
    if (sizing->wall_s == UNKNOWN)
        buffer_add_text(out,
                        "No run was seen from its start to a successful end, so there is no limit "
                        "to give.");
    else
        buffer_printf(out, "%s took %s. The limit adds half, and Slurm's a minute more to start.",
                      sizing->runs > 1 ? "The longest run" : "It",
                      field_text(FIELD_SECONDS, sizing->longest_us).text);
}

static void say_gpus(const struct sizing *sizing, struct buffer *out)
{
    if (sizing->gpus)
        buffer_printf(out, "It used %lld on a node.", (long long)sizing->gpus);
}

static const struct reason {
    const char *about;
    void (*say)(const struct sizing *, struct buffer *);
} reasons[] = {{"memory", say_memory}, {"cpus", say_cpus}, {"time", say_time}, {"gpus", say_gpus}};

/* ---- Doubts: those of the recordings, and one more ---- */

enum { MISSING_RANKS = DOUBT_COUNT };

static struct doubt_kind kind_of(int doubt)
{
    return doubt == MISSING_RANKS ? (struct doubt_kind){"missing_ranks", "all"}
                                  : doubt_kinds[doubt];
}

static bool has_doubt(const struct sizing *sizing, int doubt)
{
    return doubt == MISSING_RANKS ? sizing->tasks_seen < sizing->tasks
                                  : sizing->doubts[doubt].recordings > 0;
}

static void say_doubt(const struct sizing *sizing, int doubt, struct buffer *out)
{
    if (doubt == MISSING_RANKS) {
        buffer_printf(out,
                      "Only %lld of its %lld ranks %s recorded. The others may need more, and a "
                      "node may have held more of them.",
                      (long long)sizing->tasks_seen, (long long)sizing->tasks,
                      sizing->tasks_seen == 1 ? "was" : "were");
        return;
    }
    const struct witness *first = &sizing->doubts[doubt].first;
    if (sizing->doubts[doubt].recordings > 1)
        buffer_printf(out, "%s and %lld more: ", first->path,
                      (long long)sizing->doubts[doubt].recordings - 1);
    else if (sizing->recordings > 1)
        buffer_printf(out, "%s: ", first->path);
    request_say_doubt(&first->request, (enum doubt)doubt, out);
}

/* ---- What to paste ---- */

static void write_slurm(const struct sizing *sizing, struct buffer *out)
{
    buffer_printf(out, "#SBATCH --nodes=%lld\n#SBATCH --ntasks=%lld\n", (long long)sizing->nodes,
                  (long long)sizing->tasks);
    if (sizing->nodes > 1)
        buffer_printf(out, "#SBATCH --ntasks-per-node=%lld\n", (long long)sizing->tasks_per_node);
    buffer_printf(out, "#SBATCH --cpus-per-task=%lld\n#SBATCH --mem=%lldM\n",
                  (long long)sizing->task.cpus, mebibytes(sizing->node.memory_bytes));
    if (sizing->gpus)
        buffer_printf(out, "#SBATCH --gres=gpu:%lld\n", (long long)sizing->gpus);
    long long minutes = (sizing->wall_s + 59) / 60 + 1;
    if (sizing->wall_s != UNKNOWN)
        buffer_printf(out, "#SBATCH --time=%02lld:%02lld:00\n", minutes / 60, minutes % 60);
}

static void write_kubernetes(const struct sizing *sizing, struct buffer *out)
{
    static const char *const bounds[] = {"requests", "limits"};

    buffer_add_text(out, "resources:\n");
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        buffer_printf(out, "  %s:\n    cpu: \"%lld\"\n    memory: %lldMi\n", bounds[i],
                      (long long)sizing->node.cpus, mebibytes(sizing->node.memory_bytes));
        if (sizing->gpus)
            buffer_printf(out, "    nvidia.com/gpu: %lld\n", (long long)sizing->gpus);
    }
    if (needs_shm(sizing))
        buffer_add_text(out, "# Also mount an emptyDir with medium: Memory at /dev/shm.\n");
}

/* The size of /dev/shm is only a cap, and takes no memory. */
static void write_docker(const struct sizing *sizing, struct buffer *out)
{
    buffer_printf(out, "--cpus=%lld --memory=%lldm", (long long)sizing->node.cpus,
                  mebibytes(sizing->node.memory_bytes));
    if (needs_shm(sizing))
        buffer_printf(out, " --shm-size=%lldm", mebibytes(sizing->node.memory_bytes));
    if (sizing->gpus)
        buffer_printf(out, " --gpus=%lld", (long long)sizing->gpus);
    buffer_add_char(out, '\n');
}

static const struct scheduler {
    const char *key, *title, *for_ranks, *lead;
    void (*write)(const struct sizing *, struct buffer *);
} schedulers[] = {
    {"slurm", "Slurm", "", "", write_slurm},
    {"kubernetes", "Kubernetes", ", for each node's ranks", "", write_kubernetes},
    {"docker", "Docker", ", for each node's ranks", "docker run ", write_docker},
};

/* ---- Text ---- */

/* Takes the text. */
static void add_paragraph(struct buffer *out, const char *label, struct buffer *text)
{
    struct buffer printable = {0};
    struct span word;
    size_t column = 0;

    text_add_printable(&printable, buffer_text(text));
    for (struct span left = buffer_span(&printable); (word = span_next_word(&left)).len;) {
        if (column == 0 || column + 1 + word.len > COLUMNS) {
            buffer_printf(out, "%s  %-*s", column ? "\n" : "", LABEL_COLUMNS - 1,
                          column ? "" : label);
            column = 1 + LABEL_COLUMNS;
        }
        buffer_add_char(out, ' ');
        buffer_add(out, word.at, word.len);
        column += 1 + word.len;
    }
    buffer_add_text(out, column ? "\n" : "");
    out->failed |= text->failed || printable.failed;
    buffer_free(&printable);
    buffer_free(text);
}

static void add_resources(struct buffer *out, struct resources resources)
{
    buffer_printf(out, "%lld CPU%s and %s", (long long)resources.cpus, plural(resources.cpus),
                  text_bytes(resources.memory_bytes).text);
}

static void add_headline(const struct sizing *sizing, struct buffer *out)
{
    buffer_add_text(out, "Ask for ");
    if (sizing->tasks > 1)
        buffer_printf(out, "%lld tasks, each with ", (long long)sizing->tasks);
    add_resources(out, sizing->task);
    if (sizing->tasks > 1) {
        buffer_printf(out, ". A node with %lld needs ", (long long)sizing->tasks_per_node);
        add_resources(out, sizing->node);
    }
    if (sizing->runs > 1)
        buffer_printf(out, ", going by %lld runs", (long long)sizing->runs);
    buffer_add_text(out, ".\n");
}

void sizing_write_text(const struct sizing *sizing, struct buffer *out)
{
    const char *heading = "\nCan't know for sure:\n";
    struct buffer text = {0};

    add_headline(sizing, out);
    for (int doubt = 0; doubt <= MISSING_RANKS; doubt++) {
        if (!has_doubt(sizing, doubt))
            continue;
        buffer_add_text(out, heading);
        heading = "";
        say_doubt(sizing, doubt, &text);
        add_paragraph(out, kind_of(doubt).about, &text);
    }
    buffer_add_text(out, "\nWhy:\n");
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        reasons[i].say(sizing, &text);
        add_paragraph(out, reasons[i].about, &text);
    }
    for (const struct scheduler *each = schedulers; each < schedulers + COUNT_OF(schedulers);
         each++) {
        buffer_printf(out, "\n%s%s:\n%s", each->title, sizing->nodes > 1 ? each->for_ranks : "",
                      each->lead);
        each->write(sizing, out);
    }
}

/* ---- JSON ---- */

/* Takes the text, which may quote a path that is not UTF-8. */
static void encode_buffer(struct encoder *json, const char *key, struct buffer *text)
{
    char *clean = text_clean_copy(buffer_span(text));

    json->stream->buffer.failed |= text->failed || !clean;
    encode_text(json, key, clean);
    free(clean);
    buffer_free(text);
}

static void encode_resources(struct encoder *json, struct resources resources)
{
    encode_number(json, "cpus", resources.cpus, 0);
    encode_number(json, "memory_bytes", resources.memory_bytes, 0);
}

static void encode_explanations(const struct sizing *sizing, struct encoder *json)
{
    struct buffer text = {0};

    encode_begin(json, "reasons", false, 0);
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        reasons[i].say(sizing, &text);
        if (text.len == 0)
            continue;
        encode_begin(json, NULL, true, 0);
        encode_text(json, "about", reasons[i].about);
        encode_buffer(json, "text", &text);
        json->as->end(json, true);
    }
    json->as->end(json, false);
    encode_begin(json, "doubts", false, 0);
    for (int doubt = 0; doubt <= MISSING_RANKS; doubt++) {
        if (!has_doubt(sizing, doubt))
            continue;
        encode_begin(json, NULL, true, 0);
        encode_text(json, "kind", kind_of(doubt).name);
        encode_text(json, "about", kind_of(doubt).about);
        say_doubt(sizing, doubt, &text);
        encode_buffer(json, "text", &text);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

void sizing_write_json(const struct sizing *sizing, struct stream *out)
{
    struct encoder json = {.as = &json_encoding, .stream = out, .line_depth = 2};
    struct buffer text = {0};

    encode_begin(&json, NULL, true, 0);
    encode_text(&json, "format", "mssample.size");
    encode_number(&json, "version", 1, 0);
    encode_resources(&json, sizing->node);
    encode_number(&json, "wall_s", sizing->wall_s, 0);
    encode_number(&json, "gpus", sizing->gpus, 0);
    encode_number(&json, "runs", sizing->runs, 0);
    encode_number(&json, "nodes", sizing->nodes, 0);
    encode_number(&json, "tasks", sizing->tasks, 0);
    encode_begin(&json, "per_task", true, 0);
    encode_resources(&json, sizing->task);
    json.as->end(&json, true);
    encode_begin(&json, "per_node", true, 0);
    encode_number(&json, "tasks", sizing->tasks_per_node, 0);
    encode_resources(&json, sizing->node);
    json.as->end(&json, true);
    encode_explanations(sizing, &json);
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        schedulers[i].write(sizing, &text);
        text.len -= text.len > 0; /* its last newline */
        encode_buffer(&json, schedulers[i].key, &text);
    }
    json.as->end(&json, true);
}
