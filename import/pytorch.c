/* What PyTorch's profiler means by its Chrome trace events. */
#include "config/words.h"
#include "import/fields.h"

/* Without its arguments, the device is the event's pid and the stream its tid. */
static void place_on_device(const json_t *event, const json_t *args, struct foreign_span *span)
{
    int64_t device = field_count(args, "device");
    int64_t stream = field_count(args, "stream");

    device = device < 0 ? field_count(event, "pid") : device;
    stream = stream < 0 ? field_count(event, "tid") : stream;
    span->device = (int16_t)(device < 0 || device > INT16_MAX ? 0 : device);
    span->tid = (int)clamp64(stream, 0, INT32_MAX);
    span->pid = -1;
}

static int64_t items_in(const json_t *shape)
{
    int64_t count = json_array_size(shape) ? 1 : UNKNOWN;

    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *extent = json_array_get(shape, i);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0 ||
            __builtin_mul_overflow(count, json_integer_value(extent), &count))
            return UNKNOWN;
    }
    return count;
}

static int64_t bytes_sent(const json_t *args)
{
    const json_t *shapes = field_get(args, "Input Dims");
    const json_t *types = field_get(args, "Input type");
    int64_t bytes = bytes_of_items(field_count(args, "In msg nelems"), field_string(args, "dtype"));
    struct number_text room;

    if (bytes >= 0)
        return bytes;
    for (size_t i = 0; i < json_array_size(shapes); i++)
        bytes = add_known(bytes, bytes_of_items(items_in(json_array_get(shapes, i)),
                                                value_spelled(json_array_get(types, i), &room)));
    return bytes;
}

/* Where the trace names no group, the back end stands for one. */
static void make_communication(const json_t *args, struct foreign_span *span, const char *backend)
{
    struct span group = field_string(args, "Process Group Name");
    struct span collective = field_string(args, "Collective name");

    span->kind = EVENT_COMM;
    span->bytes = bytes_sent(args);
    span->domain = group.len ? group : span_from(backend);
    span->name = collective.len ? collective : span->name;
}

/* The back end that the name starts with, or NULL. */
static const char *backend_of(struct span name)
{
    static const char *const backends[] = {"nccl", "rccl", "hccl", "xccl", "gloo"};

    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (span_starts_with(name, backends[i]))
            return backends[i];
    return NULL;
}

void pytorch_classify(const json_t *event, struct foreign_span *span)
{
    const json_t *args = field_get(event, "args");
    struct span category = span->domain;
    const char *backend = backend_of(span->name);
    /* Other programs have categories of these names too. */
    bool is_cuda =
        field_get(args, "stream") || field_get(args, "device") || field_get(args, "correlation");

    if (word_is_one_of(category, "mtia_ccp_events"))
        span->kind = span_starts_with(span->name, "dma") ? EVENT_COPY : EVENT_KERNEL;
    else if (is_cuda && word_is_one_of(category, "kernel"))
        span->kind = EVENT_KERNEL;
    else if (word_is_one_of(category, "gpu_memcpy|gpu_memset") ||
             (is_cuda && word_is_one_of(category, "memcpy|memset")))
        span->kind = EVENT_COPY;
    else if (word_is_one_of(category,
                            "cuda_runtime|cuda_driver|mtia_runtime|xpu_runtime|xpu_driver|"
                            "privateuse1_runtime|privateuse1_driver") ||
             (is_cuda && word_is_one_of(category, "runtime")))
        span->kind = EVENT_API;
    span->id = field_count(args, "correlation");
    span->bytes = span->kind == EVENT_COPY
                      ? max64(field_count(args, "bytes"), field_count(args, "size"))
                      : UNKNOWN;

    if (span->kind == EVENT_KERNEL || span->kind == EVENT_COPY ||
        word_is_one_of(category, "gpu_user_annotation|cuda_sync")) {
        place_on_device(event, args, span);
        if (span->kind == EVENT_KERNEL && (backend || field_get(args, "Collective name")))
            make_communication(args, span, backend ? backend : "nccl");
    } else if (backend && span_starts_with(span_of(span->name.at + strlen(backend),
                                                   span->name.len - strlen(backend)),
                                           ":")) {
        span->is_launch = strcmp(backend, "gloo") != 0;
        make_communication(args, span, backend);
    } else {
        foreign_span_as_step(span, "ProfilerStep#");
    }
}
