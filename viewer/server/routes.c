#include "viewer/server/routes.h"

#include "config/units.h"
#include "config/words.h"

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

static int get_page(struct runs *runs, size_t place, const struct http_request *request,
                    struct stream *out)
{
    (void)runs, (void)place, (void)request;
    buffer_add_text(&out->buffer, (const char *)page_head);
    buffer_add_text(&out->buffer, (const char *)page_tail);
    return 0;
}

static int get_runs(struct runs *runs, size_t place, const struct http_request *request,
                    struct stream *out)
{
    (void)place, (void)request;
    runs_write_list(runs, out);
    return 0;
}

static int get_cluster(struct runs *runs, size_t place, const struct http_request *request,
                       struct stream *out)
{
    (void)place, (void)request;
    return job_write(runs, out);
}

static int get_summary(struct runs *runs, size_t place, const struct http_request *request,
                       struct stream *out)
{
    int64_t from_ns, to_ns;
    int status = read_window(request, &from_ns, &to_ns);
    return status ? status : runs_write_summary(runs, place, from_ns, to_ns, out);
}

static int get_timeline(struct runs *runs, size_t place, const struct http_request *request,
                        struct stream *out)
{
    const char *filter = argument(request, "filter"), *heat = argument(request, "heat");
    const char *spans = argument(request, "spans");
    struct zoom zoom = {.width = WIDTH_DEFAULT,
                        .rows = ROWS_DEFAULT,
                        .lanes = LANES_DEFAULT,
                        .span_limit = SPAN_LIMIT_DEFAULT,
                        .by_criticality = spans && strcmp(spans, "criticality") == 0,
                        .filter = filter ? filter : "",
                        .heat = heat ? heat : metrics[M_CPU_TOTAL].name};
    int64_t tail_ns = 0;

    if (spans && !zoom.by_criticality && strcmp(spans, "cluster") != 0)
        return error_set(-EINVAL, "spans must be cluster or criticality");
    if (!timeline_keeps(SCOPE_PROCESS, metric_find(SCOPE_PROCESS, span_from(zoom.heat))))
        return error_set(-EINVAL, "heat must be a metric of the heat map, such as cpu.wait");
    if (read_window(request, &zoom.from_ns, &zoom.to_ns) || read_time(request, "tail", &tail_ns) ||
        read_count(request, "width", 1, WIDTH_MAX, &zoom.width) ||
        read_count(request, "rows", 1, ROWS_MAX, &zoom.rows) ||
        read_count(request, "lanes", 1, ROWS_MAX, &zoom.lanes) ||
        read_count(request, "limit", 1, SPAN_LIMIT_MAX, &zoom.span_limit))
        return -EINVAL;
    return runs_write_timeline(runs, place, zoom, tail_ns, out);
}

static int get_metrics(struct runs *runs, size_t place, const struct http_request *request,
                       struct stream *out)
{
    (void)request;
    return runs_write_metrics(runs, place, out);
}

static const struct route {
    const char *path, *type;
    int (*get)(struct runs *, size_t place, const struct http_request *, struct stream *);
} routes[] = {
    {"/", "text/html; charset=utf-8", get_page},
    {"/api/runs", JSON, get_runs},
    {"/api/cluster", JSON, get_cluster},
    {"/api/summary", JSON, get_summary},
    {"/api/timeline", JSON, get_timeline},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", get_metrics},
};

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
    size_t place = 0;
    int status = read_count(request, "run", 0, runs->count - 1, &place);

    if (status == 0)
        status = route->get(runs, place, request, &reply.body);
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
        return refuse(403,
                      "the token is missing or wrong; open the whole URL that mssample printed");
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(request->path, routes[i].path) == 0)
            return follow(&routes[i], site->runs, request, is_trusted);
    return refuse(404, "there is no such page");
}
