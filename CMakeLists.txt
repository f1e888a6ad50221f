cmake_minimum_required(VERSION 3.18)
project(mssample VERSION 1.1.0 LANGUAGES C
    DESCRIPTION "Resource sampler for process trees, threads and operators")

option(MSSAMPLE_TESTS "Build the tests, examples and benchmarks" ON)
option(MSSAMPLE_FUZZERS "Build the libFuzzer targets (needs clang)" OFF)
option(MSSAMPLE_WERROR "Treat warnings as errors" OFF)
option(MSSAMPLE_REQUIRE_PARTS "Fail, rather than leave a part out, if its library is missing" OFF)
set(MSSAMPLE_SANITIZER "" CACHE STRING "For -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_compile_definitions(_GNU_SOURCE MSSAMPLE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes
    -Wmissing-prototypes -Wno-missing-field-initializers)
include(CheckCSourceCompiles)
check_c_source_compiles("#define _GNU_SOURCE
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(void) { return SYS_epoll_pwait2 + (int)sizeof &gettid; }" system_is_recent)
if(NOT system_is_recent)
    add_compile_options("SHELL:-include \"${PROJECT_SOURCE_DIR}/base/old_system.h\"")
endif()
if(MSSAMPLE_WERROR)
    add_compile_options(-Werror)
endif()
if(MSSAMPLE_SANITIZER)
    add_compile_options(-fsanitize=${MSSAMPLE_SANITIZER} -fno-sanitize-recover=all
        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${MSSAMPLE_SANITIZER})
endif()
if(MSSAMPLE_SANITIZER MATCHES thread)
    add_compile_definitions(WITH_THREAD_SANITIZER)
endif()
if(MSSAMPLE_FUZZERS)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
    base/*.c store/*.c config/*.c sampler/*.c analysis/*.c recording/*.c export/*.c
    emit/*.c runtime/*.c api/*.c)
add_library(core OBJECT ${core_sources})
target_include_directories(core PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(core PRIVATE -fno-plt)
target_link_libraries(core PUBLIC PkgConfig::msgpack PkgConfig::yaml PkgConfig::zstd Threads::Threads
    ${CMAKE_DL_LIBS})

include(cmake/library.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c cli/commands/*.c cli/launch/*.c)
add_executable(command ${cli_sources})
set_target_properties(command PROPERTIES OUTPUT_NAME mssample)
target_link_libraries(command PRIVATE core)
install(TARGETS command)

set(adapters_folder ${CMAKE_INSTALL_LIBDIR}/mssample)
file(RELATIVE_PATH bin_to_adapters ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/mssample)
set_property(SOURCE cli/launch/adapters.c PROPERTY COMPILE_DEFINITIONS MSSAMPLE_BIN_TO_ADAPTERS="${bin_to_adapters}")

# Each part that has a dependency of its own, with its tests' and benchmarks' programs.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
    include(${part})
endforeach()

include(cmake/bundle.cmake)
include(cmake/manual.cmake)
include(cmake/package.cmake)

if(MSSAMPLE_TESTS)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
