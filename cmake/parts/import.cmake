# `mssample import` and `mssample export --merge`, which read other profilers' files.
find_part(importing MSSAMPLE_IMPORT "Build `mssample import` and `--merge`, if jansson and zlib are found"
    "mssample import and --merge are off: jansson or zlib was not found (Debian: libjansson-dev zlib1g-dev)"
    jansson>=2.11 zlib)
if(importing_FOUND)
    file(GLOB import_sources CONFIGURE_DEPENDS import/*.c)
    add_library(importers OBJECT ${import_sources})
    target_link_libraries(importers PUBLIC core PkgConfig::importing)
    target_link_libraries(command PRIVATE importers)
    set_property(SOURCE cli/commands/import.c cli/commands/export.c APPEND PROPERTY COMPILE_DEFINITIONS
        MSSAMPLE_HAS_IMPORT)
    # Unless fuzzers are wanted it is never built, but it tells clang-tidy how it is compiled.
    if(MSSAMPLE_TESTS)
        add_executable(fuzz_import tests/fuzz/import/fuzz_import.c)
        target_link_libraries(fuzz_import PRIVATE core importers)
        target_link_options(fuzz_import PRIVATE -fsanitize=fuzzer)
        if(NOT MSSAMPLE_FUZZERS)
            set_target_properties(fuzz_import PROPERTIES EXCLUDE_FROM_ALL ON)
        endif()
    endif()
endif()
