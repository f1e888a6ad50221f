/* What NVTX calls, in a process that has NVTX_INJECTION64_PATH. Its ranges become events at once,
 * without CUPTI, so they are recorded before CUDA starts and in processes that never start it. */
#define NVTX_NO_IMPL
#include <mssample.h>
#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define DEFAULT_DOMAIN "nvtx"
#define UNNAMED "(unnamed)"

enum { DOMAINS_MAX = 256, TEXT_BYTES = 1024, LEVELS_MAX = 1 << 16 };

/* A domain's handle is its place here. NULL, and the first place, are the default domain. */
static char *_Atomic domains[DOMAINS_MAX];
static _Thread_local int levels[DOMAINS_MAX];

struct text {
    char bytes[TEXT_BYTES];
};

/* To UTF-8, which wcstombs gives only in some locales. */
static const char *narrow(const wchar_t *wide, struct text *text)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t len = 0;

    for (; wide && *wide && len + 4 < sizeof text->bytes; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10FFFF ? (uint32_t)*wide : 0xFFFD;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text->bytes[len++] = (char)(leads[more] | code >> 6 * more);
        while (more--)
            text->bytes[len++] = (char)(0x80 | (code >> 6 * more & 0x3F));
    }
    text->bytes[len] = '\0';
    return text->bytes;
}

static const char *message_of(const nvtxEventAttributes_t *event, struct text *text)
{
    switch (event && event->size >= sizeof *event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return narrow(event->message.unicode, text);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (const char *)event->message.registered;
    default:
        return UNNAMED;
    }
}

static size_t place_of(nvtxDomainHandle_t domain)
{
    size_t place = ((uintptr_t)domain - (uintptr_t)domains) / sizeof *domains;

    return place < DOMAINS_MAX ? place : 0;
}

static const char *name_of(nvtxDomainHandle_t domain)
{
    return place_of(domain) ? domains[place_of(domain)] : DEFAULT_DOMAIN;
}

/* Equal names are one domain, whichever library made it. */
static nvtxDomainHandle_t create_domain(const char *name)
{
    char *made = NULL;

    if (asprintf(&made, DEFAULT_DOMAIN ":%s", name ? name : "") < 0)
        return NULL;
    for (size_t place = 1; place < DOMAINS_MAX; place++) {
        char *found = NULL;
        if (atomic_compare_exchange_strong(&domains[place], &found, made))
            return (nvtxDomainHandle_t)&domains[place];
        if (strcmp(found, made) == 0) {
            free(made);
            return (nvtxDomainHandle_t)&domains[place];
        }
    }
    free(made);
    return NULL;
}

/* NVTX has no call that frees one. */
static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return (nvtxStringHandle_t)strndup(text ? text : "", TEXT_BYTES - 1);
}

/* A started range has an even id, and one that is pushed has an odd one. */
static int64_t pushed_id(int level)
{
    static _Atomic int64_t threads;
    static _Thread_local int64_t thread;

    thread = thread ? thread : ++threads;
    return (thread * LEVELS_MAX + level % LEVELS_MAX) * 2 + 1;
}

/* Each domain nests by itself, so only one of them can be the thread's regions. */
static int push_in(nvtxDomainHandle_t domain, const char *name)
{
    int level = levels[place_of(domain)]++;

    if (place_of(domain))
        mss_range_begin(name_of(domain), name, pushed_id(level));
    else
        mss_region_begin_in(DEFAULT_DOMAIN, name, -1);
    return level;
}

static int pop_in(nvtxDomainHandle_t domain)
{
    if (levels[place_of(domain)] == 0)
        return -1;
    int level = --levels[place_of(domain)];
    if (place_of(domain))
        mss_range_end(name_of(domain), pushed_id(level));
    else
        mss_region_end();
    return level;
}

static nvtxRangeId_t start_in(nvtxDomainHandle_t domain, const char *name)
{
    static _Atomic int64_t started;
    int64_t id = 2 * ++started;

    mss_range_begin(name_of(domain), name, id);
    return (nvtxRangeId_t)id;
}

static void end_in(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    mss_range_end(name_of(domain), (int64_t)id);
}

static void mark_in(nvtxDomainHandle_t domain, const char *name)
{
    mss_mark_in(name_of(domain), name, -1);
}

/* NVTX spells each of these four ways. */
#define DEFINE_SPELLINGS(type, verb, give)                                                     \
    static type verb##_narrow(const char *name)                                                \
    {                                                                                          \
        give verb##_in(NULL, name);                                                            \
    }                                                                                          \
    static type verb##_wide(const wchar_t *name)                                               \
    {                                                                                          \
        struct text text;                                                                      \
        give verb##_in(NULL, narrow(name, &text));                                             \
    }                                                                                          \
    static type verb##_event_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) \
    {                                                                                          \
        struct text text;                                                                      \
        give verb##_in(domain, message_of(event, &text));                                      \
    }                                                                                          \
    static type verb##_event(const nvtxEventAttributes_t *event)                               \
    {                                                                                          \
        give verb##_event_in(NULL, event);                                                     \
    }

DEFINE_SPELLINGS(int, push, return )
DEFINE_SPELLINGS(nvtxRangeId_t, start, return )
DEFINE_SPELLINGS(void, mark, (void))

static int pop(void)
{
    return pop_in(NULL);
}

static void end(nvtxRangeId_t id)
{
    end_in(NULL, id);
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *name)
{
    struct text text;

    return create_domain(narrow(name, &text));
}

static nvtxStringHandle_t register_wide_string(nvtxDomainHandle_t domain, const wchar_t *wide)
{
    struct text text;

    return register_string(domain, narrow(wide, &text));
}

#define HANDLER(module, call, function)                       \
    {                                                         \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, \
            (NvtxFunctionPointer)(nvtx##call##_impl_fntype)   \
        {                                                     \
            function                                          \
        }                                                     \
    }

static void install(const NvtxExportTableCallbacks *callbacks)
{
    const struct {
        NvtxCallbackModule module;
        unsigned id;
        NvtxFunctionPointer function;
    } handlers[] = {
        HANDLER(CORE, MarkA, mark_narrow),
        HANDLER(CORE, MarkW, mark_wide),
        HANDLER(CORE, MarkEx, mark_event),
        HANDLER(CORE, RangeStartA, start_narrow),
        HANDLER(CORE, RangeStartW, start_wide),
        HANDLER(CORE, RangeStartEx, start_event),
        HANDLER(CORE, RangeEnd, end),
        HANDLER(CORE, RangePushA, push_narrow),
        HANDLER(CORE, RangePushW, push_wide),
        HANDLER(CORE, RangePushEx, push_event),
        HANDLER(CORE, RangePop, pop),
        HANDLER(CORE2, DomainMarkEx, mark_event_in),
        HANDLER(CORE2, DomainRangeStartEx, start_event_in),
        HANDLER(CORE2, DomainRangeEnd, end_in),
        HANDLER(CORE2, DomainRangePushEx, push_event_in),
        HANDLER(CORE2, DomainRangePop, pop_in),
        HANDLER(CORE2, DomainRegisterStringA, register_string),
        HANDLER(CORE2, DomainRegisterStringW, register_wide_string),
        HANDLER(CORE2, DomainCreateA, create_domain),
        HANDLER(CORE2, DomainCreateW, create_wide_domain),
    };

    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) &&
            handlers[i].id < size && table[handlers[i].id])
            *table[handlers[i].id] = handlers[i].function;
    }
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get);

/* Runs once for each library that has NVTX compiled in. After a 0, its calls do nothing. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get)
{
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);

    if (!callbacks || callbacks->struct_size < sizeof *callbacks || !mss_is_listening())
        return 0;
    install(callbacks);
    return 1;
}

/* NVTX's payload extension begins and ends the same ranges, and NCCL mixes the two. A name would be
 * inside the payload, which is not read. */
static int push_payload(nvtxDomainHandle_t domain, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    return push_in(domain, UNNAMED);
}

static int pop_payload(nvtxDomainHandle_t domain, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    return pop_in(domain);
}

static nvtxRangeId_t start_payload(nvtxDomainHandle_t domain, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    return start_in(domain, UNNAMED);
}

static void end_payload(nvtxDomainHandle_t domain, nvtxRangeId_t id, const void *payloads,
                        size_t count)
{
    (void)payloads, (void)count;
    end_in(domain, id);
}

static void mark_payload(nvtxDomainHandle_t domain, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    mark_in(domain, UNNAMED);
}

/* How an extension presents itself. Older toolkits have no header for it, and NCCL brings its own.
 */
struct extension {
    uint16_t nvtx_version, size, module,
        version; /* the last has its major number in the high byte */
    size_t segment_count;
    struct segment {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
};

enum { PAYLOAD_MODULE = 2, PAYLOAD_MAJOR = 1 };
enum { MARK_SLOT = 2, PUSH_SLOT, POP_SLOT, START_SLOT, END_SLOT };

__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(struct extension *extension);

/* Runs once for each extension that a library uses. After a 0, that one's calls do nothing. */
int InitializeInjectionNvtxExtension(struct extension *extension)
{
    if (extension->size < sizeof *extension || extension->module != PAYLOAD_MODULE ||
        extension->version >> 8 != PAYLOAD_MAJOR || !extension->segment_count ||
        extension->segments->slot_count <= END_SLOT || !mss_is_listening())
        return 0;
    intptr_t *slots = extension->segments->slots;
    slots[MARK_SLOT] = (intptr_t)mark_payload;
    slots[PUSH_SLOT] = (intptr_t)push_payload;
    slots[POP_SLOT] = (intptr_t)pop_payload;
    slots[START_SLOT] = (intptr_t)start_payload;
    slots[END_SLOT] = (intptr_t)end_payload;
    return 1;
}
