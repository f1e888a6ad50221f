/* Diffuses heat along a rod with OpenMP, with a barrier after each step: STEPS. */
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 200000 };

static double rods[2][CELLS];

static void diffuse(const double *from, double *to)
{
#pragma omp parallel for
    for (int i = 1; i < CELLS - 1; i++)
        to[i] = from[i] + 0.25 * (from[i - 1] - 2 * from[i] + from[i + 1]);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long steps = strtol(argv[1], NULL, 10);
    for (int i = 0; i < CELLS; i++)
        rods[0][i] = 1 + i % 100;
    for (long step = 0; step < steps; step++)
        diffuse(rods[step % 2], rods[1 - step % 2]);
    printf("%f\n", rods[0][CELLS / 2]);
    return 0;
}
