#include "sampler/native/demangle.h"

#include "base/buffer.h"
#include "tests/unit/harness.h"

static const char *name_of(const char *symbol)
{
    static char name[NAME_BYTES_MAX];

    demangle(symbol, name, sizeof name);
    return name;
}

TEST(a_c_name_loses_only_what_the_toolchain_added)
{
    CHECK_TEXT(name_of("main"), "main");
    CHECK_TEXT(name_of("parse.constprop.0.isra.0"), "parse");
    CHECK_TEXT(name_of("parse.cold"), "parse");
    CHECK_TEXT(name_of("read@@GLIBC_2.2.5"), "read");
    CHECK_TEXT(name_of("main._omp_fn.0"), "main._omp_fn.0");
    CHECK_TEXT(name_of("main.partition"), "main.partition");
}

TEST(a_cxx_name_has_no_parameters_or_template_arguments)
{
    CHECK_TEXT(name_of("_Z5solveid"), "solve");
    CHECK_TEXT(name_of("_ZL5solveid.part.0"), "solve");
    CHECK_TEXT(name_of("_Z5solveid._omp_fn.1"), "solve._omp_fn.1");
    CHECK_TEXT(name_of("_ZNSt6vectorIiSaIiEE9push_backERKi"), "std::vector<>::push_back");
    CHECK_TEXT(name_of("_ZN12_GLOBAL__N_14Pool4nameB5cxx11Ev"), "{anonymous}::Pool::name");
    CHECK_TEXT(name_of("_ZN4GridILi3EPFviEA4_cE3runEv"), "Grid<>::run");
    CHECK_TEXT(name_of("_ZN4GridIXplLi1ELi2EEE3runEv"), "Grid<>::run");
}

TEST(special_cxx_functions_are_spelled_out)
{
    CHECK_TEXT(name_of("_ZN2ns4GridIdEC2Ev"), "ns::Grid<>::Grid");
    CHECK_TEXT(name_of("_ZN2ns4GridD0Ev"), "ns::Grid::~Grid");
    CHECK_TEXT(name_of("_ZlsI4GridERSoS1_RKT_"), "operator<< <>");
    CHECK_TEXT(name_of("_Znwm"), "operator new");
    CHECK_TEXT(name_of("_ZNK4GridcvbEv"), "Grid::operator bool");
    CHECK_TEXT(name_of("_ZZ4mainENKUliE0_clEi"), "main::{lambda#2}::operator()");
    CHECK_TEXT(name_of("_ZThn16_N4Grid3runEv"), "thunk to Grid::run");
}

TEST(both_spellings_of_a_dependent_name_are_skipped)
{
    CHECK_TEXT(name_of("_ZN4GridIXsr3std6traitsIiEE5valueEE3runEv"), "Grid<>::run");
    CHECK_TEXT(name_of("_ZN4GridIXsr6traitsIiE5valueEE3runEv"), "Grid<>::run");
}

TEST(an_old_rust_name_loses_its_hash_and_escapes)
{
    CHECK_TEXT(name_of("_ZN3job4main17h0123456789abcdefE.llvm.42"), "job::main");
    CHECK_TEXT(name_of("_ZN3job3run28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE"),
               "job::run::{{closure}}");
    CHECK_TEXT(name_of("_ZN40_$LT$job..cold..A$u20$as$u20$job..Do$GT$2go17h0123456789abcdefE"),
               "<job::cold::A as job::Do>::go");
}

TEST(a_v0_rust_name_follows_its_references)
{
    CHECK_TEXT(name_of("_RNvCs1234_3job4main"), "job::main");
    CHECK_TEXT(name_of("_RNCNvCs1234_3job4mains_0B3_"), "job::main::{closure#1}");
    CHECK_TEXT(name_of("_RINvC3job4sortRShKj4_E"), "job::sort<>");
    CHECK_TEXT(name_of("_RNvMC3jobNtB2_4Pool3new"), "<job::Pool>::new");
    CHECK_TEXT(name_of("_RNvXC3jobQShNtB2_5Drain5drain"), "<&mut [u8] as job::Drain>::drain");
}

TEST(a_broken_symbol_stays_as_it_is)
{
    static const char *const symbols[] = {
        "", "_Z", "_ZN3job", "_Z99short", "_ZNS_3runEv", "_R", "_RNvB_3run", "_RB9999_", "_Reset"};

    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        CHECK_TEXT(name_of(symbols[i]), symbols[i]);
}

TEST(a_long_symbol_is_read_and_a_bottomless_one_is_not)
{
    struct buffer wide = {0}, deep = {0};
    char small[6];

    buffer_add_text(&wide, "_ZN4GridI");
    buffer_add_text(&deep, "_ZN4GridI");
    for (int i = 0; i < 2000; i++) {
        buffer_add_text(&wide, "Pi");
        buffer_add_text(&deep, "P");
    }
    buffer_add_text(&wide, "E3runEv");
    buffer_add_text(&deep, "iE3runEv");
    CHECK_TEXT(name_of(buffer_text(&wide)), "Grid<>::run");
    CHECK_CONTAINS(name_of(buffer_text(&deep)), "_ZN4GridIPPP");
    demangle(buffer_text(&wide), small, sizeof small);
    CHECK_TEXT(small, "Grid<");
    buffer_free(&wide);
    buffer_free(&deep);
}
