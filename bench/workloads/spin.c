/* A CPU-bound job. Prints its rounds of arithmetic per second. */
#include "workload.h"

enum { STEPS_PER_ROUND = 10000 };

static volatile uint64_t result = 1;

static void xorshift_round(void)
{
    uint64_t state = result;

    for (int step = 0; step < STEPS_PER_ROUND; step++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    result = state;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        usage("MILLISECONDS");
    report_rate(xorshift_round, parse_count(argv[1]));
    return 0;
}
