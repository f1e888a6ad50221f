/* A cache of code objects. Their addresses are reused, so each walk checks those that it meets. */
#include <stdlib.h>

#include "sampler/python/internal.h"

enum {
    WALK_BYTES_MAX = 16 << 20,
    LINES_BYTES_MAX = 4 << 20,
    UNITS_SEARCHED_MAX = 1 << 14,
    WITNESS_BYTES_MAX = 1024,
};

void code_trim_cache(struct python *python, size_t bytes_max)
{
    for (struct code *code; (code = python->retired); free(code)) {
        python->retired = code->next_retired;
        python->code_bytes -= code->size;
    }
    if (python->code_bytes > bytes_max) {
        intmap_free_all(&python->codes);
        python->code_bytes = 0;
    }
}

static bool parse_head(struct python *python, const char *bytes, struct code_head *out)
{
    const struct layout *at = &python->at;

    *out = (struct code_head){word_at(bytes, at->code_name),
                              word_at(bytes, at->code_file),
                              word_at(bytes, at->code_lines),
                              word_at(bytes, at->code_constants),
                              .first_line = int_at(bytes, at->code_first_line),
                              .serial = at->code_serial ? int_at(bytes, at->code_serial) : 0};
    if (at->code_units) {
        out->units = (int64_t)word_at(bytes, OBJECT_LENGTH);
        out->first_traced = int_at(bytes, at->code_first_traced);
        out->frame_words = (int64_t)int_at(bytes, at->code_locals) + int_at(bytes, at->code_stack);
    }
    return object_is(python, bytes, TYPE_CODE) && out->units >= 0 && out->units <= INT32_MAX;
}

/* Code that has no serial number may be replaced by its like, with every part at the same address.
 * That befalls generated code, and seldom any that has lasted. */
static bool is_in_doubt(const struct code *code)
{
    bool is_generated = !code->file || (code->file[0] == '<' &&
                                        !span_starts_with(span_from(code->file), "<frozen"));
    return !code->head.serial && (is_generated || (code->uses & (code->uses - 1)) == 0);
}

struct ticket code_ask(struct python *python, struct batch *batch, uint64_t address)
{
    struct code *code = intmap_get(&python->codes, (int64_t)address);

    if (!code)
        return batch_add(batch, address, CODE_BYTES);
    if (code->last_batch != python->batches) {
        code->last_batch = python->batches;
        code->uses++;
        code->is_confirmed = false;
        code->ticket = batch_add(batch, address, CODE_BYTES);
    }
    return code->ticket;
}

static bool witnesses_agree(struct python *python, const struct code *code)
{
    char bytes[4 * (STR_CHARACTERS_MAX + 1)];

    for (const struct witness *old = code->witnesses; old < code->witnesses + CODE_WITNESSES; old++)
        if (old->size && (!memory_read(python, old->address, bytes, old->size) ||
                          witness_of(0, bytes, old->size).hash != old->hash))
            return false;
    return true;
}

static bool mark_returns(struct python *python, uint64_t address, size_t count, uint8_t *bits)
{
    const struct layout *at = &python->at;
    uint8_t units[2 * UNITS_SEARCHED_MAX];

    if (count && !memory_read(python, address + at->code_units, units, 2 * count))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint8_t opcode = units[2 * i];
        if (opcode && (opcode == at->opcode_return || opcode == at->opcode_return_constant ||
                       opcode == at->opcode_return_generator))
            bits[i / 8] |= (uint8_t)(1 << i % 8);
    }
    return true;
}

static bool is_still_there(struct python *python, uint64_t address, const struct code_head *head)
{
    char bytes[CODE_BYTES];
    struct code_head again;
    return memory_read(python, address, bytes, sizeof bytes) && parse_head(python, bytes, &again) &&
           memcmp(head, &again, sizeof again) == 0;
}

static struct code *load(struct python *python, uint64_t address, const struct code_head *head)
{
    char name[STR_TEXT_MAX], file[STR_TEXT_MAX] = "", table[OBJECT_BYTES];
    struct code loaded = {*head, .last_batch = python->batches, .last_unit = INT64_MIN,
                          .is_confirmed = true};

    if (!object_read_str(python, head->name, name, &loaded.witnesses[0]) ||
        !object_read_head(python, head->lines, TYPE_BYTES, table))
        return NULL;
    bool has_file = object_read_str(python, head->file, file, &loaded.witnesses[1]);
    size_t lines_size = word_at(table, OBJECT_LENGTH);
    size_t units = (size_t)min64(head->units, UNITS_SEARCHED_MAX);
    loaded.size = sizeof loaded + lines_size + units / 8 + strlen(name) + strlen(file) + 3;
    struct code *code = lines_size <= LINES_BYTES_MAX && python->code_bytes < WALK_BYTES_MAX
                            ? calloc(1, loaded.size)
                            : NULL;
    if (!code)
        return NULL;
    char *lines = (char *)(code + 1), *returns = lines + lines_size,
         *texts = returns + units / 8 + 1;
    uint64_t lines_address = head->lines + python->at.bytes_data;
    if (!memory_read(python, lines_address, lines, lines_size) ||
        !mark_returns(python, address, units, (uint8_t *)returns) ||
        !is_still_there(python, address, head) ||
        !intmap_put(&python->codes, (int64_t)address, code)) {
        free(code);
        return NULL;
    }
    *code = loaded;
    code->witnesses[2] =
        witness_of(lines_address, lines, (size_t)min64((int64_t)lines_size, WITNESS_BYTES_MAX));
    code->lines = span_of(lines, lines_size);
    code->returns = (uint8_t *)returns;
    code->name = memcpy(texts, name, strlen(name) + 1);
    code->file = has_file ? memcpy(texts + strlen(name) + 1, file, strlen(file) + 1) : NULL;
    python->code_bytes += code->size;
    return code;
}

static void forget(struct python *python, uint64_t address, struct code *code)
{
    intmap_remove(&python->codes, (int64_t)address);
    code->next_retired = python->retired; /* the walk may already hold its texts */
    python->retired = code;
}

struct code *code_confirm(struct python *python, const struct batch *batch, struct ticket ticket)
{
    struct code *code = intmap_get(&python->codes, (int64_t)ticket.address);
    struct code_head head;

    if (code && code->is_confirmed)
        return code;
    bool is_code = parse_head(python, batch_bytes(batch, ticket), &head);
    python->is_gentle = true;
    if (code && is_code && memcmp(&head, &code->head, sizeof head) == 0 &&
        (!is_in_doubt(code) || witnesses_agree(python, code))) {
        code->is_confirmed = true;
    } else {
        if (code)
            forget(python, ticket.address, code);
        code = is_code ? load(python, ticket.address, &head) : NULL;
    }
    python->is_gentle = false;
    return code;
}

bool code_returns_at(const struct code *code, int64_t unit)
{
    return unit >= 0 && unit < min64(code->head.units, UNITS_SEARCHED_MAX) &&
           code->returns[unit / 8] >> unit % 8 & 1;
}

int code_line_at(const struct python *python, struct code *code, int64_t unit)
{
    if (unit != code->last_unit)
        code->last_line = python_line_at(python->minor, code->lines, code->head.first_line, unit);
    code->last_unit = unit;
    return code->last_line;
}
