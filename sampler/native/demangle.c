#include "sampler/native/demangle.h"

#include "sampler/native/mangled.h"

/* Up to the marks that compilers and linkers add to a function's copies, pieces and versions. */
static size_t len_without_suffix(const char *symbol)
{
    static const char *const marks[] = {"cold",     "part", "isra",   "constprop",
                                        "lto_priv", "llvm", "__uniq", "localalias"};
    size_t len = strcspn(symbol, "@");

    /* Rust spells :: with two dots. */
    for (size_t at = 1; at < len; at++)
        for (size_t i = 0; symbol[at] == '.' && symbol[at - 1] != '.' && i < COUNT_OF(marks); i++)
            if (span_equals(span_of(symbol + at + 1, strcspn(symbol + at + 1, ".@")), marks[i]))
                return at;
    return len;
}

/* Rust's first scheme looks like C++'s, and ends with a hash. */
static bool is_old_rust(struct span symbol)
{
    const size_t hash_len = strlen("17h0123456789abcdefE");

    return span_starts_with(symbol, "_ZN") && symbol.len > hash_len &&
           memcmp(symbol.at + symbol.len - hash_len, "17h", 3) == 0 &&
           strspn(symbol.at + symbol.len - hash_len + 3, "0123456789abcdef") == 16 &&
           symbol.at[symbol.len - 1] == 'E';
}

static bool read_with(void (*reader)(struct mangled *), struct mangled m, const char *prefix)
{
    if (!eat(&m, prefix))
        return false;
    m.whole = m.rest;
    reader(&m);
    /* gcc gives the body of a parallel region its function's name, and a suffix. */
    const char *region = memmem(m.rest.at, m.rest.len, "._omp_fn.", strlen("._omp_fn."));
    if (region)
        mangled_put_span(&m, span_of(region, (size_t)(m.rest.at + m.rest.len - region)));
    return !m.has_failed && m.len;
}

void demangle(const char *symbol, char *out, size_t size)
{
    struct span name = span_of(symbol, len_without_suffix(symbol));
    struct mangled m = {.rest = name, .out = out, .size = size}, other = m;

    other.has_bare_scopes = true;
    if (!(is_old_rust(name) && read_with(demangle_old_rust, m, "_ZN")) &&
        !read_with(demangle_rust, m, "_R") && !read_with(demangle_cxx, m, "_Z") &&
        !read_with(demangle_cxx, other, "_Z"))
        span_copy(name, out, size);
}
