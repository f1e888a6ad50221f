/* Rust's two schemes: v0, and the older one that borrows C++'s prefix. */
#include <stdio.h>

#include "sampler/native/mangled.h"

static void read_path(struct mangled *m);
static void read_type(struct mangled *m);

/* "_" is 0, and digits before it give one more than they say. */
static size_t take_base62(struct mangled *m)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t value = 0;

    if (eat(m, "_"))
        return 0;
    while (is_one_of(peek(m, 0), digits))
        value = value * 62 + (size_t)(strchr(digits, mangled_next(m)) - digits);
    mangled_expect(m, "_");
    return value + 1;
}

static size_t take_tagged(struct mangled *m, const char *tag)
{
    return eat(m, tag) ? take_base62(m) + 1 : 0;
}

/* One outside ASCII stays in Punycode. */
static struct span take_identifier(struct mangled *m)
{
    eat(m, "u");
    size_t len = eat(m, "0") ? 0 : mangled_number(m);
    eat(m, "_");
    return mangled_take(m, len);
}

static void follow_reference(struct mangled *m, void (*read)(struct mangled *))
{
    size_t at = take_base62(m);
    struct span rest = m->rest;

    if (m->has_failed || at >= (size_t)(rest.at - m->whole.at)) {
        mangled_fail(m);
    } else if (!m->quiet) {
        m->rest = span_of(m->whole.at + at, m->whole.len - at);
        read(m);
        m->rest = span_of(rest.at, m->has_failed ? 0 : rest.len);
    }
}

static void quietly(struct mangled *m, void (*read)(struct mangled *))
{
    m->quiet++;
    read(m);
    m->quiet--;
}

static void skip_constant(struct mangled *m)
{
    if (!mangled_enter(m))
        return;
    char kind = mangled_next(m);
    if (kind == 'R' || kind == 'Q')
        skip_constant(m);
    else if (kind == 'A' || kind == 'T')
        while (mangled_goes_on(m, "E"))
            skip_constant(m);
    else if (kind != 'B' && (kind < 'a' || kind > 'z'))
        mangled_fail(m);
    else if (kind != 'p')
        take_base62(m);
    m->depth--;
}

static void skip_arguments(struct mangled *m)
{
    while (mangled_goes_on(m, "E"))
        if (eat(m, "K"))
            skip_constant(m);
        else if (!take_tagged(m, "L"))
            quietly(m, read_type);
}

static void skip_signature(struct mangled *m)
{
    take_tagged(m, "G");
    eat(m, "U");
    if (eat(m, "K") && !eat(m, "C"))
        take_identifier(m);
    skip_arguments(m);
    quietly(m, read_type);
}

static void read_traits(struct mangled *m)
{
    take_tagged(m, "G");
    for (const char *before = "dyn "; mangled_goes_on(m, "E"); before = " + ") {
        mangled_put(m, before);
        read_path(m);
        while (eat(m, "p")) {
            take_identifier(m);
            eat(m, "K") ? skip_constant(m) : quietly(m, read_type);
        }
    }
    take_tagged(m, "L");
}

static void read_built_type(struct mangled *m, char kind)
{
    if (kind == 'A' || kind == 'S') {
        mangled_put(m, "[");
        read_type(m);
        if (kind == 'A')
            skip_constant(m);
        mangled_put(m, kind == 'A' ? "; _]" : "]");
    } else if (kind == 'T') {
        skip_arguments(m);
        mangled_put(m, "(..)");
    } else if (kind == 'F') {
        skip_signature(m);
        mangled_put(m, "fn(..)");
    } else if (kind == 'D') {
        read_traits(m);
    } else if (kind == 'B') {
        follow_reference(m, read_type);
    } else {
        take_tagged(m, "L");
        mangled_put(m, kind == 'R'   ? "&"
                       : kind == 'Q' ? "&mut "
                       : kind == 'P' ? "*const "
                                     : "*mut ");
        read_type(m);
    }
}

static void read_type(struct mangled *m)
{
    static const char codes[] = "abcdefhijlmnopstuvxyz";
    static const char *const names[] = {"i8",    "bool",  "char", "f64", "str",  "f32",  "u8",
                                        "isize", "usize", "i32",  "u32", "i128", "u128", "_",
                                        "i16",   "u16",   "()",   "...", "i64",  "u64",  "!"};

    if (!mangled_enter(m))
        return;
    if (is_one_of(peek(m, 0), codes))
        mangled_put(m, names[strchr(codes, mangled_next(m)) - codes]);
    else if (is_one_of(peek(m, 0), "ASTFDBRQPO"))
        read_built_type(m, mangled_next(m));
    else
        read_path(m);
    m->depth--;
}

static void read_nested(struct mangled *m)
{
    char space = mangled_next(m), text[48];

    read_path(m);
    size_t number = take_tagged(m, "s");
    struct span name = take_identifier(m);
    if (space >= 'A' && space <= 'Z') {
        snprintf(text, sizeof text, "::{%s#%zu}", space == 'C' ? "closure" : "shim", number);
        mangled_put(m, text);
    } else if (name.len) {
        mangled_put(m, "::");
        mangled_put_span(m, name);
    }
}

static void read_path(struct mangled *m)
{
    if (!mangled_enter(m))
        return;
    char kind = mangled_next(m);
    if (kind == 'C') { /* a crate */
        take_tagged(m, "s");
        mangled_put_span(m, take_identifier(m));
    } else if (kind == 'N') {
        read_nested(m);
    } else if (kind == 'I') {
        read_path(m);
        skip_arguments(m);
        mangled_put(m, "<>");
    } else if (kind == 'B') {
        follow_reference(m, read_path);
    } else if (is_one_of(kind, "MXY")) { /* a type's own impl, a trait's impl, or the trait */
        if (kind != 'Y') {
            take_tagged(m, "s");
            quietly(m, read_path);
        }
        mangled_put(m, "<");
        read_type(m);
        if (kind != 'M') {
            mangled_put(m, " as ");
            read_path(m);
        }
        mangled_put(m, ">");
    } else {
        mangled_fail(m);
    }
    m->depth--;
}

void demangle_rust(struct mangled *m)
{
    read_path(m);
}

/* Between two dollars is a sign's name, or a u and its code. */
static void put_escape(struct mangled *m, struct span *part)
{
    static const char *const names[] = {"SP$", "BP$", "RF$", "LT$", "GT$", "LP$", "RP$", "C$"};
    uint64_t code;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (span_skip_prefix(part, names[i])) {
            mangled_put_span(m, span_of(&"@*&<>(),"[i], 1));
            return;
        }
    if (span_skip_prefix(part, "u") && span_take_hex(part, &code))
        mangled_put(m, (char[]){(char)(code >= ' ' && code <= '~' ? code : '?'), 0});
    else
        mangled_fail(m);
}

void demangle_old_rust(struct mangled *m)
{
    const size_t hash_len = strlen("17h0123456789abcdefE");

    for (const char *before = ""; m->rest.len > hash_len; before = "::") {
        struct span part = mangled_take(m, mangled_number(m));
        if (part.len == 0)
            mangled_fail(m);
        mangled_put(m, before);
        if (span_starts_with(part, "_$"))
            span_take(&part, 1);
        while (part.len)
            if (span_skip_prefix(&part, ".."))
                mangled_put(m, "::");
            else if (span_skip_prefix(&part, "$"))
                put_escape(m, &part);
            else
                mangled_put_span(m, span_take(&part, 1));
    }
    if (m->rest.len != hash_len)
        mangled_fail(m);
}
