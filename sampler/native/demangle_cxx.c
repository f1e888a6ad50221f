/* Names in the Itanium C++ ABI. Types and expressions are only skipped, so no substitution is ever
 * looked up. __cxa_demangle would need a libstdc++, and loading one can break a host that later
 * needs a newer one. It also refuses long symbols, and can be made to fill memory. */
#include <stdio.h>

#include "sampler/native/mangled.h"

static const struct operator_name {
    char code[3], text[10];
    uint8_t operands;
} operators[] = {
    /* clang-format off */
    {"nw", " new", 0}, {"na", " new[]", 0}, {"dl", " delete", 1}, {"da", " delete[]", 1},
    {"aw", " co_await", 1}, {"ps", "+", 1}, {"ng", "-", 1}, {"ad", "&", 1}, {"de", "*", 1},
    {"co", "~", 1}, {"nt", "!", 1}, {"pp", "++", 1}, {"mm", "--", 1}, {"pl", "+", 2},
    {"mi", "-", 2}, {"ml", "*", 2}, {"dv", "/", 2}, {"rm", "%", 2}, {"an", "&", 2}, {"or", "|", 2},
    {"eo", "^", 2}, {"aS", "=", 2}, {"pL", "+=", 2}, {"mI", "-=", 2}, {"mL", "*=", 2},
    {"dV", "/=", 2}, {"rM", "%=", 2}, {"aN", "&=", 2}, {"oR", "|=", 2}, {"eO", "^=", 2},
    {"ls", "<<", 2}, {"rs", ">>", 2}, {"lS", "<<=", 2}, {"rS", ">>=", 2}, {"eq", "==", 2},
    {"ne", "!=", 2}, {"lt", "<", 2}, {"gt", ">", 2}, {"le", "<=", 2}, {"ge", ">=", 2},
    {"ss", "<=>", 2}, {"aa", "&&", 2}, {"oo", "||", 2}, {"cm", ",", 2}, {"pm", "->*", 2},
    {"pt", "->", 2}, {"cl", "()", 0}, {"ix", "[]", 2}, {"qu", "?", 3},
    /* These are only in expressions. */
    {"dt", "", 2}, {"ds", "", 2}, {"sz", "", 1}, {"az", "", 1}, {"te", "", 1}, {"nx", "", 1},
    {"sp", "", 1}, {"sZ", "", 1}, {"tw", "", 1}, {"tr", "", 0}, {"gs", "", 1},
    /* clang-format on */
};

static void read_name(struct mangled *m);
static void skip_type(struct mangled *m);
static void skip_expression(struct mangled *m);
static void skip_argument(struct mangled *m);

static void skip_each(struct mangled *m, void (*skip)(struct mangled *), const char *end)
{
    while (mangled_goes_on(m, end))
        skip(m);
}

static const struct operator_name *take_operator(struct mangled *m)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (eat(m, operators[i].code))
            return &operators[i];
    mangled_fail(m);
    return operators;
}

static struct span take_identifier(struct mangled *m)
{
    size_t len = mangled_number(m);

    if (len == 0)
        mangled_fail(m);
    return mangled_take(m, len);
}

static void skip_index(struct mangled *m)
{
    while (is_digit(peek(m, 0)) || (peek(m, 0) >= 'A' && peek(m, 0) <= 'Z'))
        mangled_next(m);
    mangled_expect(m, "_");
}

static void read_arguments(struct mangled *m)
{
    if (!eat(m, "I"))
        return;
    skip_each(m, skip_argument, "E");
    mangled_put(m, m->len && is_one_of(m->out[m->len - 1], "<>") ? " <>" : "<>");
}

/* A function's name, and its parameters up to an E. */
static void read_inner_function(struct mangled *m)
{
    read_name(m);
    skip_each(m, skip_type, "E");
}

static void skip_literal(struct mangled *m)
{
    if (eat(m, "_Z") || eat(m, "Z")) {
        read_inner_function(m);
        return;
    }
    skip_type(m);
    while (mangled_goes_on(m, "E"))
        mangled_next(m);
}

static void skip_plain_name(struct mangled *m)
{
    if (eat(m, "dn")) {
        skip_type(m);
        return;
    }
    if (eat(m, "on"))
        take_operator(m);
    else
        take_identifier(m);
    read_arguments(m);
}

/* The ABI ends a list of scopes with an E. gcc long wrote one type and no E, and only a failure
 * tells the two apart. */
static void skip_scoped_name(struct mangled *m)
{
    if (is_digit(peek(m, 0)) && !m->has_bare_scopes)
        skip_each(m, skip_plain_name, "E");
    else
        skip_type(m);
    skip_plain_name(m);
}

static void skip_operation(struct mangled *m)
{
    if (eat(m, "cv")) {
        skip_type(m);
        eat(m, "_") ? skip_each(m, skip_expression, "E") : skip_expression(m);
    } else if (eat(m, "sc") || eat(m, "dc") || eat(m, "cc") || eat(m, "rc")) {
        skip_type(m);
        skip_expression(m);
    } else if (eat(m, "nw") || eat(m, "na")) {
        skip_each(m, skip_expression, "_");
        skip_type(m);
        eat(m, "pi");
        skip_each(m, skip_expression, "E");
    } else if (eat(m, "fl") || eat(m, "fr")) {
        take_operator(m);
        skip_expression(m);
    } else {
        if (!eat(m, "fL"))
            eat(m, "fR");
        int operands = take_operator(m)->operands;
        for (eat(m, "_"); operands > 0; operands--)
            skip_expression(m);
    }
}

static void skip_expression(struct mangled *m)
{
    char first = peek(m, 0), second = peek(m, 1);

    if (!mangled_enter(m))
        return;
    if (eat(m, "L")) {
        skip_literal(m);
    } else if (first == 'T' || eat(m, "st") || eat(m, "at") || eat(m, "ti")) {
        skip_type(m);
    } else if (first == 'f' && (second == 'p' || (second == 'L' && is_digit(peek(m, 2))))) {
        while (!eat(m, "pT") && mangled_goes_on(m, "_")) /* a parameter */
            mangled_next(m);
    } else if (eat(m, "sr")) {
        skip_scoped_name(m);
    } else if (is_digit(first) || (is_one_of(first, "od") && second == 'n')) {
        skip_plain_name(m);
    } else if (eat(m, "cl") || eat(m, "il")) {
        skip_each(m, skip_expression, "E");
    } else if (eat(m, "tl")) {
        skip_type(m);
        skip_each(m, skip_expression, "E");
    } else if (eat(m, "sP")) {
        skip_each(m, skip_argument, "E");
    } else {
        skip_operation(m);
    }
    m->depth--;
}

static void skip_argument(struct mangled *m)
{
    if (!mangled_enter(m))
        return;
    m->quiet++;
    if (peek(m, 0) == 'L' || eat(m, "Q"))
        skip_expression(m);
    else if (eat(m, "X"))
        skip_each(m, skip_expression, "E");
    else if (eat(m, "J") || eat(m, "I"))
        skip_each(m, skip_argument, "E");
    else
        skip_type(m);
    m->depth--;
    m->quiet--;
}

/* Of an array or a vector, with the type of its items. */
static void skip_dimension(struct mangled *m)
{
    if (is_digit(peek(m, 0)) || peek(m, 0) == '_')
        mangled_number(m);
    else
        skip_expression(m);
    mangled_expect(m, "_");
    skip_type(m);
}

static void skip_type_after_d(struct mangled *m)
{
    char kind = mangled_next(m);

    if (is_one_of(kind, "tTO"))
        skip_each(m, skip_expression, "E");
    if (is_one_of(kind, "poxO")) {
        skip_type(m);
    } else if (kind == 'v') {
        skip_dimension(m);
    } else if (is_one_of(kind, "FBU")) {
        mangled_number(m);
        mangled_next(m);
    } else if (!is_one_of(kind, "tTacdefhinsu")) {
        mangled_fail(m);
    }
}

static void skip_unnamed_type(struct mangled *m, char kind)
{
    if (is_one_of(kind, "rVKPROCG")) {
        skip_type(m);
    } else if (kind == 'F') {
        for (eat(m, "Y"); !eat(m, "RE") && !eat(m, "OE") && mangled_goes_on(m, "E");)
            skip_type(m);
    } else if (kind == 'A') {
        skip_dimension(m);
    } else if (kind == 'M') {
        skip_type(m);
        skip_type(m);
    } else if (kind == 'D') {
        skip_type_after_d(m);
    } else if (kind == 'u' || kind == 'U') { /* a vendor's type, or qualifier */
        skip_plain_name(m);
        if (kind == 'U')
            skip_type(m);
    } else if (kind < 'a' || kind > 'z') {
        mangled_fail(m);
    }
}

static void skip_type(struct mangled *m)
{
    /* These three declare a template's parameters. */
    if (eat(m, "Ty") || !mangled_enter(m))
        return;
    m->quiet++;
    if (eat(m, "Tn") || eat(m, "Tp"))
        skip_type(m);
    else if (is_digit(peek(m, 0)) || is_one_of(peek(m, 0), "NZST"))
        read_name(m);
    else
        skip_unnamed_type(m, mangled_next(m));
    m->depth--;
    m->quiet--;
}

/* The first has no number, and the second has 0. */
static void read_nameless(struct mangled *m, const char *kind)
{
    char text[32];

    snprintf(text, sizeof text, "{%s#%zu}", kind, is_digit(peek(m, 0)) ? mangled_number(m) + 2 : 1);
    mangled_expect(m, "_");
    mangled_put(m, text);
}

/* Returns the name that its constructors have. */
static struct span read_abbreviation(struct mangled *m)
{
    static const char codes[] = "absiod";
    static const char *const names[] = {"allocator", "basic_string", "string",
                                        "istream",   "ostream",      "iostream"};
    const char *name = names[strchr(codes, mangled_next(m)) - codes];

    mangled_put(m, "std::");
    mangled_put(m, name);
    return span_from(name);
}

static void read_operator(struct mangled *m)
{
    if (eat(m, "cvb")) {
        mangled_put(m, "operator bool");
    } else if (eat(m, "cv")) {
        skip_type(m);
        mangled_put(m, "{conversion}");
    } else if (eat(m, "li")) {
        mangled_put(m, "operator\"\"");
        mangled_put_span(m, take_identifier(m));
    } else {
        mangled_put(m, "operator");
        mangled_put(m, take_operator(m)->text);
    }
}

/* One part of a name. *last is the latest that could name a class. */
static void read_part(struct mangled *m, struct span *last)
{
    if (eat(m, "St"))
        mangled_put(m, "std::");
    eat(m, "L");
    char first = peek(m, 0), second = peek(m, 1);
    if (is_digit(first)) {
        *last = take_identifier(m);
        mangled_put_span(m,
                         span_starts_with(*last, "_GLOBAL__N") ? span_from("{anonymous}") : *last);
    } else if (first == 'S' && is_one_of(second, "absiod")) {
        mangled_next(m);
        *last = read_abbreviation(m);
    } else if (m->quiet && (eat(m, "S") || eat(m, "T"))) {
        skip_index(m);
    } else if (m->quiet && (eat(m, "Dt") || eat(m, "DT"))) {
        skip_each(m, skip_expression, "E");
    } else if (eat(m, "CI")) { /* an inherited constructor, and its class */
        mangled_next(m);
        skip_type(m);
        mangled_put_span(m, *last);
    } else if (is_one_of(first, "CD") && is_digit(second)) {
        mangled_take(m, 2);
        mangled_put(m, first == 'D' ? "~" : "");
        mangled_put_span(m, *last);
    } else if (eat(m, "Ul")) {
        skip_each(m, skip_type, "E");
        read_nameless(m, "lambda");
        *last = span_from("{lambda}");
    } else if (eat(m, "Ut")) {
        read_nameless(m, "type");
        *last = span_from("{type}");
    } else {
        read_operator(m);
    }
    while (eat(m, "B")) /* ABI tags */
        take_identifier(m);
    read_arguments(m);
}

/* Something inside a function. */
static void read_local_name(struct mangled *m)
{
    read_inner_function(m);
    mangled_put(m, "::");
    if (peek(m, 0) == 'd' && (is_digit(peek(m, 1)) || peek(m, 1) == '_') && eat(m, "d"))
        skip_index(m); /* in a default argument */
    read_name(m);
    if (peek(m, 0) == '_' && is_digit(peek(m, 1)))
        mangled_take(m, 2);
    else if (eat(m, "__"))
        skip_index(m);
}

static void read_name(struct mangled *m)
{
    struct span last = span_from("");

    if (!mangled_enter(m))
        return;
    if (eat(m, "Z")) {
        read_local_name(m);
    } else if (eat(m, "N")) {
        while (is_one_of(peek(m, 0), "rVKROH"))
            mangled_next(m);
        for (read_part(m, &last); mangled_goes_on(m, "E"); read_part(m, &last)) {
            eat(m, "M");
            mangled_put(m, "::");
        }
    } else {
        read_part(m, &last);
    }
    m->depth--;
}

static void skip_offset(struct mangled *m)
{
    for (int numbers = mangled_next(m) == 'v' ? 2 : 1; numbers > 0; numbers--) {
        eat(m, "n");
        skip_index(m);
    }
}

void demangle_cxx(struct mangled *m)
{
    if (eat(m, "TH") || eat(m, "TW")) {
        mangled_put(m, "TLS function for ");
    } else if (peek(m, 0) == 'T' && is_one_of(peek(m, 1), "hvc")) {
        mangled_next(m);
        if (eat(m, "c"))
            skip_offset(m);
        skip_offset(m);
        mangled_put(m, "thunk to ");
    } else {
        eat(m, "GTt");
    }
    read_name(m);
}
