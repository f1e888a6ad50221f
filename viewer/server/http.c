/* libmicrohttpd is loaded on demand: it brings GnuTLS, which would slow every start. */
#include "viewer/server/routes.h"

#ifdef MSSAMPLE_HAS_SERVER
#include <microhttpd.h>

#include "base/lazy.h"

enum { IDLE_S = 5, REQUEST_BYTES_MAX = 16 << 10 };

#define CALLS(X)                       \
    X(MHD_start_daemon)                \
    X(MHD_stop_daemon)                 \
    X(MHD_get_connection_info)         \
    X(MHD_lookup_connection_value)     \
    X(MHD_create_response_from_buffer) \
    X(MHD_add_response_header) X(MHD_queue_response) X(MHD_destroy_response)

static struct {
    CALLS(LAZY_POINTER)
} mhd;

int http_load(void)
{
    int status = lazy_load("libmicrohttpd.so.12", LAZY_NAMES(CALLS), &mhd);
    return status ? error_set(status, "serving needs libmicrohttpd: %s", error_message()) : 0;
}

static const char *find_argument(void *connection, const char *name)
{
    return mhd.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static const char *find_header(struct MHD_Connection *connection, const char *name)
{
    return mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static int socket_of(struct MHD_Connection *connection)
{
    return mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void note_connection(void *seats, struct MHD_Connection *connection, void **state,
                            enum MHD_ConnectionNotificationCode change)
{
    (void)state;
    (change == MHD_CONNECTION_NOTIFY_STARTED ? seats_take : seats_leave)(seats,
                                                                         socket_of(connection));
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply *reply)
{
    const char *const headers[][2] = {
        {"Content-Type", reply->type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
        {"Referrer-Policy", "no-referrer"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {reply->code == 401 ? "WWW-Authenticate" : "Allow",
         reply->code == 401 ? "Bearer" : "GET, HEAD"},
    };
    struct buffer *body = &reply->body.buffer;
    struct MHD_Response *response =
        mhd.MHD_create_response_from_buffer(body->len, body->data, MHD_RESPMEM_MUST_FREE);

    if (!response) {
        buffer_free(body);
        return MHD_NO;
    }
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        mhd.MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = mhd.MHD_queue_response(connection, reply->code, response);
    mhd.MHD_destroy_response(response);
    return result;
}

/* It answers as soon as the headers are in, so a body is never read, and the connection closes. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, /* NOLINT(readability-non-const-parameter) */
                              void **state)
{
    struct site *site = context;
    const char *length = find_header(connection, "Content-Length");
    bool is_guest = false;
    struct http_request request = {
        .method = method,
        .path = path,
        .host = find_header(connection, "Host"),
        .authorization = find_header(connection, "Authorization"),
        .has_body =
            (length && strcmp(length, "0") != 0) || find_header(connection, "Transfer-Encoding"),
        .argument = find_argument,
        .connection = connection,
        .is_guest = &is_guest,
    };

    (void)version, (void)upload, (void)upload_size;
    seats_keep(&site->seats, socket_of(connection), true);
    struct http_reply reply = site_answer(site, &request);
    seats_keep(&site->seats, socket_of(connection), is_guest);
    *state = is_guest ? &site->runs->farewell : NULL;
    return send_reply(connection, &reply);
}

static void note_completion(void *context, struct MHD_Connection *connection, void **state,
                            enum MHD_RequestTerminationCode how)
{
    (void)context, (void)connection, (void)how;
    if (*state)
        farewell_leave(*state);
    *state = NULL;
}

int http_start(struct site *site, int socket, struct MHD_Daemon **daemon)
{
    /* Poll, since the sampler's descriptors go past what select takes. */
    const unsigned flags =
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;

    *daemon = mhd.MHD_start_daemon(
        flags, 0, NULL, NULL, handle, site, MHD_OPTION_LISTEN_SOCKET, socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES_MAX,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, &site->seats, MHD_OPTION_NOTIFY_COMPLETED,
        note_completion, NULL, MHD_OPTION_END);
    return *daemon ? 0 : error_set(-EIO, "can't start the HTTP server");
}

void http_stop(struct MHD_Daemon *daemon)
{
    mhd.MHD_stop_daemon(daemon);
}

#else

int http_load(void)
{
    return error_set(-ENOSYS, "serving was left out of this build; it needs libmicrohttpd. "
                              "export --format html writes the same page as a file");
}

int http_start(struct site *site, int socket, struct MHD_Daemon **daemon)
{
    (void)site, (void)socket, (void)daemon;
    return http_load();
}

void http_stop(struct MHD_Daemon *daemon)
{
    (void)daemon;
}

#endif
