/* Readable names for kernels and calls. For one thread; a name lasts until the next call. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

enum { KERNELS_KEPT = 16384, NAME_BYTES = 256 };

static void cut_parameters(char *name)
{
    size_t at = strlen(name);
    int depth = 0;

    if (at == 0 || name[at - 1] != ')')
        return;
    do {
        at--;
        depth += (name[at] == ')') - (name[at] == '(');
    } while (at > 0 && depth > 0);
    if (at > 0)
        name[at] = '\0';
}

/* The demangler refuses symbols over 1,024 bytes, which CUTLASS's often are. They begin with their
 * scopes and name, each after its length. */
static char *outline(const char *symbol)
{
    const char *at = symbol + strlen("_Z") + (symbol[2] == 'N');
    char name[NAME_BYTES] = "";
    size_t len = 0;

    while (isdigit((unsigned char)*at) && (len == 0 || symbol[2] == 'N')) {
        char *word;
        size_t word_len = strtoul(at, &word, 10);
        if (word_len > strlen(word) || len + word_len + sizeof "::" > sizeof name)
            break;
        len += (size_t)sprintf(name + len, "%s%.*s", len ? "::" : "", (int)word_len, word);
        at = word + word_len;
    }
    char *whole = NULL;
    return len && asprintf(&whole, "%s%s", name, *at == 'I' ? "<...>" : "") > 0 ? whole : NULL;
}

static char *demangle(const char *symbol)
{
    int status;
    char *name = __cxa_demangle(symbol, NULL, NULL, &status);

    if (!name)
        return outline(symbol);
    cut_parameters(name);
    if (strncmp(name, "void ", strlen("void ")) == 0)
        memmove(name, name + strlen("void "), strlen(name) - strlen("void ") + 1);
    return name;
}

const char *names_of_kernel(const char *symbol)
{
    static struct {
        char *symbol, *name;
    } kept[KERNELS_KEPT];

    if (!symbol || !*symbol)
        return "(unnamed kernel)";
    if (strncmp(symbol, "_Z", 2) != 0)
        return symbol;
    /* CUPTI shares a kernel's symbol among its records, but may reuse the address for another. */
    size_t at = (size_t)(((uintptr_t)symbol * UINT64_C(0x9E3779B97F4A7C15)) >> 32) % KERNELS_KEPT;
    if (!kept[at].symbol || strcmp(kept[at].symbol, symbol) != 0) {
        free(kept[at].symbol);
        free(kept[at].name);
        kept[at].symbol = strdup(symbol);
        kept[at].name = demangle(symbol);
    }
    return kept[at].name ? kept[at].name : symbol;
}

static void spell_call(CUpti_CallbackDomain domain, uint32_t callback_id, char *name, size_t size)
{
    const char *versioned = NULL;

    if (cupti.cuptiGetCallbackName(domain, callback_id, &versioned) || !versioned) {
        snprintf(name, size, "(CUDA call %u)", callback_id);
        return;
    }
    snprintf(name, size, "%s", versioned);
    char *version = strrchr(name, '_');
    if (version && version[1] == 'v' && strspn(version + 2, "0123456789") >= 4)
        *version = '\0';
}

const char *names_of_call(CUpti_CallbackDomain domain, uint32_t callback_id)
{
    static char *runtime_calls[CALL_IDS_MAX], *driver_calls[CALL_IDS_MAX];
    static char name[NAME_BYTES];
    char **kept = domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver_calls : runtime_calls;

    if (callback_id < CALL_IDS_MAX && kept[callback_id])
        return kept[callback_id];
    spell_call(domain, callback_id, name, sizeof name);
    if (callback_id < CALL_IDS_MAX)
        kept[callback_id] = strdup(name);
    return name;
}

/* ncclKernel_..., ncclDevKernel_... or ncclSymkDevKernel_..., by NCCL's version. */
bool names_is_nccl(const char *kernel)
{
    return strncmp(kernel, "nccl", strlen("nccl")) == 0 && strstr(kernel, "Kernel");
}
