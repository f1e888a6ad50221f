# libproc2 is the tests' independent check.
pkg_check_modules(test_needs QUIET IMPORTED_TARGET cunit libproc2)
if(NOT test_needs_FOUND)
    message(NOTICE "The tests are off: they need CUnit and libproc2 (Debian: libcunit1-dev libproc2-dev)")
    return()
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE core PkgConfig::test_needs m)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# unit/faults.c counts these calls, and fails them on request.
foreach(name malloc calloc realloc strdup free ZSTD_createCCtx open write fdatasync fsync rename
        link pthread_create)
    target_link_options(unit_tests PRIVATE -Wl,--wrap=${name})
endforeach()
add_test(NAME unit COMMAND unit_tests)

add_subdirectory(workloads)

# Unlike the workloads, this shares the library's sanitizer.
add_executable(emit emit.c)
target_link_libraries(emit PRIVATE mssample Threads::Threads)
set_target_properties(emit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)

add_executable(python_walks python_walks.c)
target_link_libraries(python_walks PRIVATE core)
set_target_properties(python_walks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)

file(GLOB fuzzer_sources CONFIGURE_DEPENDS fuzz/*.c)
if(NOT MSSAMPLE_FUZZERS)
    # Never built, but it tells clang-tidy how they are compiled.
    add_library(fuzzer_objects OBJECT EXCLUDE_FROM_ALL ${fuzzer_sources})
    target_link_libraries(fuzzer_objects PRIVATE core)
else()
    foreach(source ${fuzzer_sources})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE core)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    endforeach()
    target_sources(fuzz_python PRIVATE unit/fake_python.c)
    target_sources(fuzz_recording PRIVATE ${PROJECT_SOURCE_DIR}/cli/comparison.c)
endif()
