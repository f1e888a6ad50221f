#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "actor.h"

_Noreturn void fail(const char *what, const char *cause)
{
    dprintf(STDERR_FILENO, "actor: %s: %s\n", what, cause);
    _exit(99);
}

int number(const char *word)
{
    char *end;
    long value = strtol(word, &end, 10);

    if (end == word || *end || value < 0 || value > INT_MAX)
        fail(word, "not a number");
    return (int)value;
}

static struct script take_block(struct script *script, const char *step_name)
{
    char **open = script->at;
    int depth = 0;

    if (open == script->end || strcmp(*open, "[") != 0)
        fail(step_name, "needs a [ block ]");
    do {
        if (script->at == script->end)
            fail(step_name, "its block is not closed");
        depth += (strcmp(*script->at, "[") == 0) - (strcmp(*script->at, "]") == 0);
        script->at++;
    } while (depth);
    return (struct script){open + 1, script->at - 1};
}

void run_script(struct script script)
{
    while (script.at < script.end) {
        const char *name = *script.at++;
        const struct step *step = find_step(name);
        struct call call = {.words = script.at};

        if (!step)
            fail(name, "no such step");
        if (script.end - script.at < step->word_count)
            fail(name, "too few words");
        script.at += step->word_count;
        if (step->has_block)
            call.block = take_block(&script, name);
        step->run(call);
    }
}

void step_repeat(struct call call)
{
    for (int left = number(call.words[0]); left; left--)
        run_script(call.block);
}

int main(int argc, char **argv)
{
    run_script((struct script){argv + 1, argv + argc});
    return 0;
}
