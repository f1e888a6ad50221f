/* Any symbol gives a name that fits, and less room gives the start of the same name. */
#include <stdlib.h>
#include <string.h>

#include "sampler/native/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = strndup((const char *)data, size), name[NAME_BYTES_MAX], start[8];

    if (!symbol)
        return 0;
    memset(name, 'x', sizeof name);
    demangle(symbol, name, sizeof name);
    demangle(symbol, start, sizeof start);
    if (!memchr(name, '\0', sizeof name) || (symbol[0] == '_' && !name[0]) ||
        strncmp(name, start, sizeof start - 1) != 0)
        abort();
    free(symbol);
    return 0;
}
