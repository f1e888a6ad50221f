#include "viewer/server/routes.h"

#include "config/units.h"
#include "config/words.h"
#include "viewer/server/answers.h"

#define JSON "application/json"
#define TEXT "text/plain; charset=utf-8"

enum { WIDTH_DEFAULT = 1000, ROWS_DEFAULT = 24, LANES_DEFAULT = 48 };

static const char *argument(const struct http_request *request, const char *name)
{
    return request->argument(request->connection, name);
}

/* These leave *out as it is if the argument is absent. */
static int read_count(const struct http_request *request, const char *name, size_t least,
                      size_t most, size_t *out)
{
    const char *text = argument(request, name);
    int64_t value = 0;

    if (!text)
        return 0;
    if (!span_to_int(span_from(text), &value) || (size_t)value < least || (size_t)value > most)
        return error_set(-EINVAL, "%s must be a whole number from %zu to %zu", name, least, most);
    *out = (size_t)value;
    return 0;
}

static int read_time(const struct http_request *request, const char *name, int64_t *out)
{
    const char *text = argument(request, name);
    return text && units_parse_time(text, out) ? error_set(-EINVAL, "%s: %s", name, error_message())
                                               : 0;
}

static int read_window(const struct http_request *request, int64_t *from_ns, int64_t *to_ns)
{
    *from_ns = 0;
    *to_ns = INT64_MAX;
    if (read_time(request, "from", from_ns) || read_time(request, "to", to_ns))
        return -EINVAL;
    return *from_ns > *to_ns ? error_set(-EINVAL, "from is after to") : 0;
}

static int read_zoom(const struct http_request *request, struct zoom *zoom)
{
    const char *filter = argument(request, "filter"), *heat = argument(request, "heat");
    const char *spans = argument(request, "spans");

    zoom->width = WIDTH_DEFAULT;
    zoom->rows = ROWS_DEFAULT;
    zoom->lanes = LANES_DEFAULT;
    zoom->span_limit = SPAN_LIMIT_DEFAULT;
    zoom->by_criticality = spans && strcmp(spans, "criticality") == 0;
    zoom->heat = heat ? heat : metrics[M_CPU_TOTAL].name;
    filter_parse(&zoom->filter, filter ? filter : "");
    if (spans && !zoom->by_criticality && strcmp(spans, "cluster") != 0)
        return error_set(-EINVAL, "spans must be cluster or criticality");
    if (strcmp(zoom->heat, HEAT_ACTIVITY) != 0 &&
        !timeline_keeps(SCOPE_PROCESS, metric_find(SCOPE_PROCESS, span_from(zoom->heat))))
        return error_set(-EINVAL, "heat must be a metric of the heat map, such as cpu.wait");
    return read_count(request, "width", 1, WIDTH_MAX, &zoom->width) ||
                   read_count(request, "rows", 1, ROWS_MAX, &zoom->rows) ||
                   read_count(request, "lanes", 1, ROWS_MAX, &zoom->lanes) ||
                   read_count(request, "limit", 1, SPAN_LIMIT_MAX, &zoom->span_limit)
               ? -EINVAL
               : 0;
}

static int read_parts(const struct http_request *request, unsigned *parts)
{
    const char *given = argument(request, "parts");

    *parts = given ? 0 : ALL_PARTS;
    for (struct span rest = span_from(given ? given : ""), name;
         span_next_field(&rest, ',', &name);) {
        unsigned part = span_equals(name, "timeline") ? PART_TIMELINE
                        : span_equals(name, "answer") ? PART_ANSWER
                        : span_equals(name, "flame")  ? PART_FLAME
                                                      : 0;
        if (!part)
            return error_set(-EINVAL, "parts must list some of timeline, answer and flame");
        *parts |= part;
    }
    return 0;
}

static int get_page(struct runs *runs, struct question *question, struct stream *out)
{
    (void)runs, (void)question;
    buffer_add_text(&out->buffer, (const char *)page_head);
    buffer_add_text(&out->buffer, (const char *)page_tail);
    return 0;
}

static int get_runs(struct runs *runs, struct question *question, struct stream *out)
{
    (void)question;
    runs_list(runs, &(struct encoder){.as = &json_encoding, .stream = out}, NULL, NULL);
    return 0;
}

static int get_cluster(struct runs *runs, struct question *question, struct stream *out)
{
    (void)question;
    return job_write(runs, out);
}

static int get_last(struct runs *runs, struct question *question, struct stream *out)
{
    (void)question;
    farewell_await(&runs->farewell, runs->rings != NULL, out);
    return 0;
}

enum { READS_WINDOW = 1, READS_ZOOM = 2, READS_PARTS = 4 };

static const struct route {
    const char *path, *type;
    answerer *get;
    unsigned reads;
} routes[] = {
    {"/", "text/html; charset=utf-8", get_page},
    {"/api/runs", JSON, get_runs},
    {"/api/cluster", JSON, get_cluster},
    {"/api/summary", JSON, answer_summary, READS_WINDOW},
    {"/api/timeline", JSON, answer_timeline, READS_WINDOW | READS_ZOOM},
    {"/api/view", JSON, answer_view, READS_WINDOW | READS_ZOOM | READS_PARTS},
    {"/api/last", JSON, get_last},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", answer_metrics},
};

static int read_question(const struct route *route, struct runs *runs,
                         const struct http_request *request, struct question *question)
{
    struct zoom *zoom = &question->zoom;

    *question = (struct question){.version = argument(request, "version"),
                                  .listing = argument(request, "listing")};
    if (read_count(request, "run", 0, runs_list(runs, NULL, NULL, NULL).count - 1,
                   &question->place) ||
        (route->reads & READS_WINDOW && read_window(request, &zoom->from_ns, &zoom->to_ns)) ||
        (route->reads & READS_ZOOM &&
         (read_zoom(request, zoom) || read_time(request, "tail", &question->tail_ns))))
        return -EINVAL;
    return route->reads & READS_PARTS ? read_parts(request, &question->parts) : 0;
}

/* The time that it takes doesn't tell how much was right. */
static bool is_secret(const char *given, const char *secret)
{
    size_t len = strlen(secret);
    volatile unsigned char difference = 0;

    if (!given || strlen(given) != len)
        return false;
    for (size_t i = 0; i < len; i++)
        difference |= (unsigned char)(given[i] ^ secret[i]);
    return difference == 0;
}

static bool has_token(const struct http_request *request, const char *token)
{
    struct span header = span_from(request->authorization ? request->authorization : "");

    return is_secret(argument(request, "token"), token) ||
           (word_is_one_of(span_next_word(&header), "bearer") &&
            is_secret(span_next_word(&header).at, token));
}

static struct http_reply refuse(unsigned code, const char *text)
{
    struct http_reply reply = {code, TEXT, {.fd = STREAM_IN_MEMORY}};

    buffer_printf(&reply.body.buffer, "%s\n", text);
    return reply;
}

static struct http_reply follow(const struct route *route, struct runs *runs,
                                const struct http_request *request, bool is_trusted)
{
    struct http_reply reply = {200, route->type, {.fd = STREAM_IN_MEMORY}};
    struct question question;
    int status = read_question(route, runs, request, &question);

    *request->is_guest = status == 0 && route->get == get_last;
    if (status == 0)
        status = route->get(runs, &question, &reply.body);
    if (status == 0 && reply.body.buffer.failed)
        status = error_no_memory();
    if (status == 0)
        return reply;
    buffer_free(&reply.body.buffer);
    /* A message may name a file. */
    return refuse(status == -EINVAL ? 400 : 500,
                  is_trusted ? error_message() : "that run can't be read");
}

struct http_reply site_answer(const struct site *site, const struct http_request *request)
{
    bool is_trusted = has_token(request, site->token);
    bool is_scrape = strcmp(request->path, "/metrics") == 0;

    if (!listener_answers_to(&site->listener, request->host, site->allowed_hosts))
        return refuse(403, "this server doesn't answer to that host name; use its address, or "
                           "list the name under allowed_hosts in the config");
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        return refuse(405, "only GET and HEAD are served");
    if (request->has_body)
        return refuse(413, "a request may have no body");
    if (is_scrape && site->metrics_token && !has_token(request, site->metrics_token))
        return refuse(401, "/metrics needs the config's metrics_token, as a bearer token");
    if (!is_scrape && !is_trusted)
        return refuse(403, "the token is missing or wrong; it changes at each start, so open the "
                           "whole URL that mssample printed last");
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(request->path, routes[i].path) == 0)
            return follow(&routes[i], site->runs, request, is_trusted);
    return refuse(404, "there is no such page");
}
