/* Looks things up in dicts and in instances. We can't hash a name as the target does, so we go
 * through the entries in order. */
#include "sampler/python/internal.h"

enum { ENTRIES_MAX = 1 << 15, ENTRIES_AT_ONCE = 32, WORD = sizeof(uint64_t) };
enum { MANAGED_DICT_BEFORE = 3 * WORD, MANAGED_VALUES_BEFORE = 4 * WORD };

/* An entry is a hash, which some kinds leave out, a key and a value. */
struct entries {
    uint64_t address;
    size_t count, size;
    uint64_t values; /* an array, if they are not in the entries */
};

struct wanted {
    const char *name; /* or NULL for */
    uint64_t number;
    bool is_bytes; /* the name, and not a str */
};

static bool read_keys(struct python *python, uint64_t keys, uint64_t values, struct entries *out)
{
    const struct layout *at = &python->at;
    char head[OBJECT_BYTES];

    if (!memory_read(python, keys, head, sizeof head))
        return false;
    uint64_t size = word_at(head, at->keys_index_size);
    if (python->minor >= 11)
        size = UINT64_C(1) << (size & 63);
    else
        size *= size <= 0xFF ? 1 : size <= 0xFFFF ? 2 : 4;
    *out = (struct entries){keys + at->keys_indices + size, word_at(head, at->keys_count),
                            at->keys_kind && head[at->keys_kind] ? 2 * WORD : 3 * WORD,
                            values ? values + at->values_items : 0};
    return out->count <= ENTRIES_MAX;
}

static bool read_dict(struct python *python, uint64_t dict, struct entries *out)
{
    char head[OBJECT_BYTES];
    return object_read_head(python, dict, TYPE_DICT, head) &&
           read_keys(python, word_at(head, python->at.dict_keys),
                     word_at(head, python->at.dict_values), out);
}

static size_t text_offset(const struct python *python, struct wanted wanted)
{
    return wanted.is_bytes ? python->at.bytes_data : python->at.str_ascii;
}

static bool is_named(struct python *python, const char *key, struct wanted wanted)
{
    return word_at(key, OBJECT_LENGTH) == strlen(wanted.name) &&
           memcmp(key + text_offset(python, wanted), wanted.name, strlen(wanted.name)) == 0 &&
           object_is(python, key, wanted.is_bytes ? TYPE_BYTES : TYPE_STR);
}

/* Among `count` entries that we have read. Returns its index, `count` if it's not there, or -1. */
static int find_name(struct python *python, const char *keys, size_t size, int count,
                     struct wanted wanted)
{
    struct batch *batch = &python->shared->scratch->batch;
    struct ticket tickets[ENTRIES_AT_ONCE] = {0};

    batch->count = 0;
    for (int i = 0; i < count; i++, keys += size)
        if (word_at(keys, 0))
            tickets[i] = batch_add(batch, word_at(keys, 0),
                                   text_offset(python, wanted) + strlen(wanted.name));
    if (!batch_read(python, batch))
        return -1;
    for (int i = 0; i < count; i++)
        if (tickets[i].address && is_named(python, batch_bytes(batch, tickets[i]), wanted))
            return i;
    return count;
}

/* An int as small as an address is its own hash. */
static int find_number(struct python *python, const char *entries, size_t size, int count,
                       uint64_t number)
{
    for (int i = 0; i < count; i++, entries += size)
        if (word_at(entries, 0) == number &&
            object_read_int(python, word_at(entries, WORD)) == number)
            return i;
    return count;
}

/* False if some could not be read. */
static bool search(struct python *python, const struct entries *entries, struct wanted wanted,
                   uint64_t *value)
{
    char bytes[ENTRIES_AT_ONCE * 3 * WORD];
    size_t size = entries->size;

    *value = 0;
    for (size_t first = 0; first < entries->count; first += ENTRIES_AT_ONCE) {
        int count = (int)min64((int64_t)(entries->count - first), ENTRIES_AT_ONCE);
        if (!memory_read(python, entries->address + first * size, bytes, (size_t)count * size))
            return false;
        int found = wanted.name ? find_name(python, bytes + size - 2 * WORD, size, count, wanted)
                                : find_number(python, bytes, size, count, wanted.number);
        if (found < 0)
            return false;
        if (found < count) {
            *value = entries->values
                         ? memory_word(python, entries->values + (first + (size_t)found) * WORD)
                         : word_at(bytes, (size_t)(found + 1) * size - WORD);
            break;
        }
    }
    return true;
}

/* `searched` is as for dict_find_module, or NULL. */
static uint64_t dict_find_name(struct python *python, uint64_t dict, const char *name,
                               size_t *searched)
{
    struct entries entries;
    uint64_t value;

    if (!read_dict(python, dict, &entries) || (searched && *searched == entries.count) ||
        !search(python, &entries, (struct wanted){name}, &value))
        return 0;
    if (searched && !value)
        *searched = entries.count;
    return value;
}

uint64_t dict_find_module(struct python *python, const char *name, size_t *searched)
{
    if (!python->interpreter_count && !(threads_refresh(python) && python->interpreter_count))
        return 0;
    uint64_t interpreter = python->interpreters[python->interpreter_count - 1].address;
    return dict_find_name(python, memory_word(python, interpreter + python->at.interpreter_modules),
                          name, searched);
}

static uint64_t find(struct python *python, uint64_t dict, struct wanted wanted)
{
    struct entries entries;
    uint64_t value = 0;

    if (read_dict(python, dict, &entries))
        search(python, &entries, wanted, &value);
    return value;
}

uint64_t dict_find_bytes(struct python *python, uint64_t dict, const char *name)
{
    return find(python, dict, (struct wanted){name, .is_bytes = true});
}

uint64_t dict_find_int(struct python *python, uint64_t dict, uint64_t key)
{
    return find(python, dict, (struct wanted){.number = key});
}

bool dict_first_entry(struct python *python, uint64_t dict, uint64_t *key, uint64_t *value)
{
    struct entries entries;

    if (!read_dict(python, dict, &entries) || !entries.count || entries.values)
        return false;
    *key = memory_word(python, entries.address + entries.size - 2 * WORD);
    *value = memory_word(python, entries.address + entries.size - WORD);
    return *key && *value;
}

/* From 3.11, an instance has only an array of values until something asks for its dict. */
static uint64_t find_bare_values(struct python *python, uint64_t object, uint64_t type,
                                 uint64_t flags, uint64_t dict)
{
    if (python->minor == 11)
        return dict ? 0 : memory_word(python, object - MANAGED_VALUES_BEFORE);
    if (python->minor == 12)
        return dict & 1 ? dict + 1 : 0;
    if (dict || !(flags & python->at.flag_inline_values))
        return 0;
    uint64_t values = object + memory_word(python, type + python->at.type_size);
    return (uint8_t)memory_word(python, values + python->at.values_are_valid) ? values : 0;
}

uint64_t dict_find_attribute(struct python *python, uint64_t object, const char *name)
{
    const struct layout *at = &python->at;
    uint64_t type = object ? memory_word(python, object + OBJECT_TYPE) : 0, value = 0;
    struct entries entries;

    if (!type)
        return 0;
    uint64_t flags = memory_word(python, type + at->type_flags);
    if (!(flags & at->flag_managed_dict)) {
        int64_t offset = (int64_t)memory_word(python, type + at->type_dict_offset);
        uint64_t dict = offset > 0 ? memory_word(python, object + (uint64_t)offset) : 0;
        return dict_find_name(python, dict, name, NULL);
    }
    uint64_t dict = memory_word(python, object - MANAGED_DICT_BEFORE);
    uint64_t values = find_bare_values(python, object, type, flags, dict);
    if (!values)
        return dict_find_name(python, dict, name, NULL);
    if (read_keys(python, memory_word(python, type + at->type_keys), values, &entries))
        search(python, &entries, (struct wanted){name}, &value);
    return value;
}
