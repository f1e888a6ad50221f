/* libmicrohttpd is loaded on demand: it brings GnuTLS, which would slow every start. */
#include "viewer/server/http.h"

#include <errno.h>

#include "base/error.h"

#ifdef MSSAMPLE_MICROHTTPD
#include <dlfcn.h>
#include <microhttpd.h>

#define LIBRARY "libmicrohttpd.so.12"

enum { CONNECTIONS_MAX = 32, IDLE_S = 10, REQUEST_BYTES_MAX = 16 << 10 };

#define CALLS(X)                   \
    X(start_daemon)                \
    X(stop_daemon)                 \
    X(lookup_connection_value)     \
    X(create_response_from_buffer) \
    X(add_response_header)         \
    X(queue_response)              \
    X(destroy_response)

static struct {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    CALLS(DECLARE)
} mhd;

static int load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library != NULL;

#define FIND(name) is_whole = is_whole && (*(void **)&mhd.name = dlsym(library, "MHD_" #name));
    CALLS(FIND)
    return is_whole ? 0 : error_set(-ENOTSUP, "serving needs libmicrohttpd: %s", dlerror());
}

static const char *find_argument(void *connection, const char *name)
{
    return mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static const char *find_header(struct MHD_Connection *connection, const char *name)
{
    return mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply *reply)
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
        mhd.create_response_from_buffer(body->len, body->data, MHD_RESPMEM_MUST_FREE);

    if (!response) {
        buffer_free(body);
        return MHD_NO;
    }
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        mhd.add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = mhd.queue_response(connection, reply->code, response);
    mhd.destroy_response(response);
    return result;
}

/* It answers as soon as the headers are in, so a body is never read, and the connection closes. */
static enum MHD_Result handle(void *site, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, /* NOLINT(readability-non-const-parameter) */
                              void **state)
{
    const char *length = find_header(connection, "Content-Length");
    struct request request = {
        .method = method,
        .path = path,
        .host = find_header(connection, "Host"),
        .authorization = find_header(connection, "Authorization"),
        .has_body =
            (length && strcmp(length, "0") != 0) || find_header(connection, "Transfer-Encoding"),
        .argument = find_argument,
        .connection = connection,
    };

    (void)version, (void)upload, (void)upload_size, (void)state;
    struct reply reply = site_answer(site, &request);
    return send_reply(connection, &reply);
}

int http_start(struct site *site, struct MHD_Daemon **daemon)
{
    /* Poll, since the sampler's descriptors go past what select takes. No date, since making one
     * reads the environment, which a launch changes. */
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                           MHD_USE_ITC | MHD_USE_SUPPRESS_DATE_NO_CLOCK;
    int status = load();
    int fd = status ? status : address_listen(&site->address);

    if (fd < 0)
        return fd;
    *daemon = mhd.start_daemon(flags, 0, NULL, NULL, handle, site, MHD_OPTION_LISTEN_SOCKET, fd,
                               MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                               MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S,
                               MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES_MAX,
                               MHD_OPTION_END);
    return *daemon ? 0 : error_set(-EIO, "can't start the HTTP server");
}

void http_stop(struct MHD_Daemon *daemon)
{
    mhd.stop_daemon(daemon);
}

#else

int http_start(struct site *site, struct MHD_Daemon **daemon)
{
    (void)site, (void)daemon;
    return error_set(-ENOTSUP, "this mssample was built without libmicrohttpd, so it can't serve; "
                               "export --format html writes the same page as a file");
}

void http_stop(struct MHD_Daemon *daemon)
{
    (void)daemon;
}

#endif
