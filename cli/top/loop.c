/* One thread ticks, reads keys and draws. */
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/inheritance.h"
#include "cli/top/terminal.h"
#include "cli/top/top.h"

#define REDRAW_LEAST_NS (100 * NS_PER_MS)

enum { FIRST_VIEW_STEPS = 20, KEYS_PER_DRAW = 256, ITEMS_SHOWN_UNFOLDED = 40 };

/* Returns a descriptor for the signals that the loop acts on. */
static int take_signals(struct inheritance *inheritance)
{
    sigset_t signals;

    inheritance_take_over(inheritance);
    /* In the background, it must stop rather than take the terminal from the shell. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTTOU);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    signals = inheritance->forwarded;
    sigaddset(&signals, SIGWINCH);
    sigaddset(&signals, SIGCONT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? error_system(error_from_errno(), "can't take signals") : fd;
}

static void act_on_signals(struct top *top, int fd)
{
    struct signalfd_siginfo signal;

    while (read(fd, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGWINCH || signal.ssi_signo == SIGCONT)
            terminal_resize();
        else if (signal.ssi_signo == SIGUSR1 && top->feed.live)
            outputs_flush(&top->feed.live->outputs);
        else if (signal.ssi_signo != SIGUSR1 && signal.ssi_signo != SIGUSR2)
            top->is_done = true;
    }
}

static int read_moment(struct top *top)
{
    struct feed *feed = &top->feed;
    int order = top->outline.order;
    bool plots_order = order < FIGURE_COUNT && order != FIGURE_TASKS;

    feed_catch_up(feed);
    top->cursor_ns =
        top->follows ? feed->last_ns : clamp64(top->cursor_ns, feed->first_ns, feed->last_ns);
    top->is_stale = false;
    moment_begin(&top->moment, top->cursor_ns, top->step_ns,
                 plots_order ? (enum figure)order : FIGURE_CPU);
    return feed_read(feed, &top->moment);
}

static int update(struct top *top)
{
    int status = top->is_stale ? read_moment(top) : 0;

    if (status || (status = outline_arrange(&top->outline, &top->moment)))
        return status;
    top_draw(top);
    return 0;
}

/* Keys that came together are drawn once, so that holding one down never builds a backlog. */
static int read_keys(struct top *top)
{
    int status = 0;

    for (int i = 0, key;
         i < KEYS_PER_DRAW && !status && !top->is_done && (key = terminal_key()) != PRESS_NONE;
         i++) {
        top_press(top, key);
        status = outline_arrange(&top->outline, &top->moment);
    }
    return status;
}

/* The first figures come soon, and later ones once a step or a second. */
static int64_t next_redraw_ns(const struct top *top)
{
    const struct feed *feed = &top->feed;
    int64_t period_ns = feed->live ? min64(top->step_ns, feed->last_ns - feed->first_ns) : NS_PER_S;

    return feed_is_growing(feed) ? clock_now_ns() + clamp64(period_ns, REDRAW_LEAST_NS, NS_PER_S)
                                 : INT64_MAX;
}

static int run_loop(struct top *top, int signals)
{
    struct live *live = top->feed.live;
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}};
    int status = update(top);
    int64_t redraw_ns = next_redraw_ns(top);

    while (!status && !top->is_done) {
        struct timespec timeout = clock_timespec(max64(0, redraw_ns - clock_now_ns()));
        int ready = live
                        ? live_wait(live, fds, COUNT_OF(fds), redraw_ns)
                        : ppoll(fds, COUNT_OF(fds), redraw_ns == INT64_MAX ? NULL : &timeout, NULL);
        bool is_due = clock_now_ns() >= redraw_ns;
        if (ready > 0 && fds[0].revents & ~POLLIN)
            break; /* the terminal is gone */
        if (ready > 0) {
            act_on_signals(top, signals);
            status = read_keys(top);
        }
        top->is_stale |= is_due;
        if (!status && !top->is_done && (ready || is_due))
            status = update(top);
        redraw_ns = is_due ? next_redraw_ns(top) : redraw_ns;
    }
    return status;
}

static int choose_first_view(struct top *top)
{
    struct feed *feed = &top->feed;
    int64_t step_ns = NS_PER_S;

    feed_catch_up(feed);
    if (!feed_is_growing(feed))
        step_ns = min64(step_ns, (feed->last_ns - feed->first_ns) / FIRST_VIEW_STEPS);
    top->step_ns = top_round_step(max64(step_ns, feed_run(feed)->interval_ns));
    int status = read_moment(top);
    top->outline.shows_threads = top->moment.items.count <= ITEMS_SHOWN_UNFOLDED;
    return status;
}

int top_run(const struct arguments *arguments, struct config *config)
{
    struct top top = {.follows = true, .outline.order = FIGURE_CPU};
    struct inheritance inheritance;
    int status = terminal_check();
    int signals = status ? status : take_signals(&inheritance);

    if (signals < 0)
        return signals;
    if (!(status = feed_open(&top.feed, arguments, config)) &&
        !(status = choose_first_view(&top)) && !(status = terminal_open()))
        status = run_loop(&top, signals);
    terminal_close();
    if (feed_close(&top.feed) && !status)
        status = error_set(-EIO, "an output could not be finished");
    outline_free(&top.outline);
    moment_free(&top.moment);
    close(signals);
    return status;
}
