/* A CPU-bound job. Prints lines as it goes. */
#include "workload.h"

enum { STEPS_PER_ROUND = 10000, ROUNDS_A_LINE = 50 };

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

int main(void)
{
    repeat_with_progress(xorshift_round, ROUNDS_A_LINE);
    return 0;
}
