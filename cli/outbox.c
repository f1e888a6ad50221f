#include "cli/outbox.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/worker.h"
#include "cli/hurry.h"

#define FOR_EVER_NS (INT64_MAX / 2)

enum { BYTES_MAX = 1 << 20 };

static struct {
    pthread_mutex_t mutex;
    struct worker worker;
    struct buffer text;
    bool is_open, allows_thread;
} outbox = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* There is nowhere to report a failure. */
static void write_and_free(struct buffer *text)
{
    size_t done = 0;

    files_write(STDERR_FILENO, buffer_span(text), &done, "standard error");
    buffer_free(text);
}

static void write_all(struct worker *worker, struct request request)
{
    (void)worker;
    (void)request;
    pthread_mutex_lock(&outbox.mutex);
    struct buffer text = outbox.text;
    outbox.text = (struct buffer){0};
    pthread_mutex_unlock(&outbox.mutex);
    write_and_free(&text);
}

/* With the mutex. Without a thread, the text stays until there is room for it. */
static void send_on(void)
{
    if (outbox.text.len == 0)
        return;
    if (outbox.allows_thread && worker_start(&outbox.worker) == 0)
        worker_request(&outbox.worker, (struct request){0});
    else if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0)
        write_and_free(&outbox.text);
}

void outbox_open(void)
{
    worker_init(&outbox.worker, write_all, NULL);
    outbox.is_open = true;
}

void outbox_allow_thread(void)
{
    pthread_mutex_lock(&outbox.mutex);
    outbox.allows_thread = true;
    send_on();
    pthread_mutex_unlock(&outbox.mutex);
}

bool outbox_take(struct span text)
{
    pthread_mutex_lock(&outbox.mutex);
    bool is_open = outbox.is_open;
    if (is_open && outbox.text.len < BYTES_MAX)
        buffer_add(&outbox.text, text.at, text.len);
    if (is_open)
        send_on();
    pthread_mutex_unlock(&outbox.mutex);
    return is_open;
}

void outbox_drain(void)
{
    outbox_allow_thread();
    pthread_mutex_lock(&outbox.mutex);
    outbox.is_open = false;
    pthread_mutex_unlock(&outbox.mutex);
    if (worker_wait_unless(&outbox.worker, FOR_EVER_NS, hurry_was_ever_asked))
        worker_close(&outbox.worker);
}
