/* Integrates an orbit, and writes each position to orbit.bin: unbuffered|buffered STEPS. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUBSTEPS = 8 };

struct body {
    double x, y, vx, vy;
};

static void advance(struct body *body)
{
    const double dt = 1e-4;
    for (int i = 0; i < SUBSTEPS; i++) {
        double square = body->x * body->x + body->y * body->y;
        double pull = dt / (square * sqrt(square));
        body->vx -= pull * body->x;
        body->vy -= pull * body->y;
        body->x += dt * body->vx;
        body->y += dt * body->vy;
    }
}

static void write_position(FILE *file, const struct body *body)
{
    const float position[2] = {(float)body->x, (float)body->y};
    fwrite(position, sizeof position, 1, file);
}

int main(int argc, char **argv)
{
    FILE *file = argc == 3 ? fopen("orbit.bin", "w") : NULL;
    if (!file)
        return 2;
    if (strcmp(argv[1], "unbuffered") == 0)
        setvbuf(file, NULL, _IONBF, 0);
    struct body body = {.x = 1, .vy = 1};
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        advance(&body);
        write_position(file, &body);
    }
    return fclose(file) != 0;
}
