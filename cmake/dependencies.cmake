find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# msgpack-c changed its pkg-config name in version 6.
pkg_search_module(msgpack REQUIRED IMPORTED_TARGET msgpack-c msgpack)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# Declares a part's option and, unless that is off, looks for the pkg-config modules that follow.
# Sets PREFIX_FOUND, and prints `notice` if one is missing.
function(find_part prefix switch help notice)
    option(${switch} "${help}" ON)
    if(NOT ${switch})
        set(${prefix}_FOUND FALSE PARENT_SCOPE)
        return()
    endif()
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET ${ARGN})
    if(NOT ${prefix}_FOUND AND MSSAMPLE_REQUIRE_PARTS)
        message(FATAL_ERROR "${notice}")
    elseif(NOT ${prefix}_FOUND)
        message(NOTICE "${notice}")
    endif()
endfunction()
