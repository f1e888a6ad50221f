/* query_cost SAMPLES MILLISECONDS: times cpu_sampler_get_op_util on a full ring and on one ten
 * times its size, then counts missed ticks with and without a caller in a tight loop. Prints JSON.
 */
#include <inttypes.h>

#include "api/handle.h"
#include "base/clock.h"
#include "bench/inside/inside.h"

#define FAST_INTERVAL_NS (10 * NS_PER_MS)
enum { OP = 7, ROUNDS = 15, QUERIES = 20000, RECENT_SAMPLES = 100 };

static cpu_sampler *open_sampler(int64_t capacity, int64_t interval_ns)
{
    cpu_sampler_options options = {.size = sizeof options,
                                   .interval_ns = interval_ns,
                                   .capacity = capacity,
                                   .memory_limit = GIB};
    cpu_sampler *sampler = NULL;

    require(cpu_sampler_open(&options, &sampler) == 0 &&
                cpu_sampler_add_op(sampler, OP, "caller") == 0 &&
                cpu_sampler_op_add_thread(sampler, OP, 0) == 0 &&
                cpu_sampler_sample_now(sampler) == 0,
            "can't open a sampler");
    return sampler;
}

/* Every counter moves in every sample, which is the most there can be to search. */
static cpu_sampler *open_full(int64_t capacity)
{
    cpu_sampler *sampler = open_sampler(capacity, INTERVAL_NS);
    struct store *store = &sampler->live->rings->store;
    struct entity *op = store_find(store, SCOPE_OPERATOR, OP);

    while (store->count < capacity + capacity / 2) {
        require(store_add_sample(store, store->origin_ns + store->count * INTERVAL_NS),
                "can't add a sample");
        store_add(store, op, M_CPU_TOTAL, 20000 + random_below(20000));
        store_add(store, op, M_CPU_SYSTEM, 1 + random_below(20000));
        store_add(store, op, M_CPU_WAIT, 1 + random_below(20000));
        store_finish_samples(store);
    }
    return sampler;
}

/* Nanoseconds a call, for windows that lie anywhere in the newest `samples`. */
static int64_t time_queries(cpu_sampler *sampler, int64_t samples)
{
    cpu_sampler_util util = {.size = sizeof util};
    int64_t first_ns, last_ns;

    require(cpu_sampler_get_range(sampler, &first_ns, &last_ns) == 0, "no range");
    int64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < QUERIES; i++) {
        int64_t back = 1 + random_below(samples);
        int64_t start_ns = last_ns - back * INTERVAL_NS;
        int64_t end_ns = start_ns + (1 + random_below(back)) * INTERVAL_NS;
        require(cpu_sampler_get_op_util(sampler, OP, start_ns, end_ns, &util) == 0, "no answer");
    }
    return (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before) / QUERIES;
}

static void compare_rings(int64_t capacity)
{
    cpu_sampler *samplers[] = {open_full(capacity), open_full(10 * capacity)};
    int64_t recent[] = {INT64_MAX, INT64_MAX};
    int64_t anywhere[] = {INT64_MAX, INT64_MAX};

    for (int round = 0; round < 2 * ROUNDS; round++) {
        int i = round % 2;
        recent[i] = min64(recent[i], time_queries(samplers[i], RECENT_SAMPLES));
        anywhere[i] = min64(anywhere[i], time_queries(samplers[i], i ? 10 * capacity : capacity));
    }
    printf("\"recent_ns\": [%" PRId64 ", %" PRId64 "], \"anywhere_ns\": [%" PRId64 ", %" PRId64 "]",
           recent[0], recent[1], anywhere[0], anywhere[1]);
    cpu_sampler_close(samplers[0]);
    cpu_sampler_close(samplers[1]);
}

/* The caller spins either way, so that only the queries differ. */
static void count_missed(const char *key, int64_t duration_ns, bool makes_queries)
{
    cpu_sampler *sampler = open_sampler(0, FAST_INTERVAL_NS);
    cpu_sampler_util util = {.size = sizeof util};
    int64_t queries = 0;

    require(cpu_sampler_start(sampler) == 0, "can't start");
    for (int64_t end_ns = mss_now_ns() + duration_ns; mss_now_ns() < end_ns;)
        queries += makes_queries && cpu_sampler_get_op_util(sampler, OP, 0, end_ns, &util) == 0;
    require(cpu_sampler_stop(sampler) == 0, "can't stop");
    const struct store *store = &sampler->live->rings->store;
    printf(", \"%s\": {\"queries\": %" PRId64 ", \"samples\": %" PRId64 ", \"missed\": %" PRId64
           "}",
           key, queries, store->count, store_total_of(store, SCOPE_SAMPLER, M_MISSED_TICKS));
    cpu_sampler_close(sampler);
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: query_cost SAMPLES MILLISECONDS");
    int64_t duration_ns = positive_argument(argv[2]) * NS_PER_MS;

    putchar('{');
    compare_rings(max64(RECENT_SAMPLES, positive_argument(argv[1])));
    count_missed("spinning", duration_ns, false);
    count_missed("querying", duration_ns, true);
    puts("}");
    return 0;
}
