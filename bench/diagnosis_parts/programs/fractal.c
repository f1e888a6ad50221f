/* Draws rows of the Mandelbrot set, shared out as OMP_SCHEDULE says: ITERATIONS. */
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 512 };

/* The set lies almost wholly in the later half of the rows. */
static long draw_row(int row, long limit)
{
    long total = 0;
    for (int column = 0; column < SIDE; column++) {
        double real = -2 + 2.5 * column / SIDE, imaginary = 1.4 - 1.4 * row / SIDE;
        double x = 0, y = 0;
        for (long i = 0; i < limit && x * x + y * y < 4; i++, total++) {
            double next = x * x - y * y + real;
            y = 2 * x * y + imaginary;
            x = next;
        }
    }
    return total;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long limit = strtol(argv[1], NULL, 10), total = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : total)
    for (int row = 0; row < SIDE; row++)
        total += draw_row(row, limit);
    printf("%ld\n", total);
    return 0;
}
