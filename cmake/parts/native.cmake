# Native stacks. libdw is loaded when it is needed, so the build takes only its header.
find_part(libdw MSSAMPLE_NATIVE "Read native stacks, if libdw is found"
    "Native stacks are off: libdw was not found (Debian: libdw-dev)" libdw>=0.170)
if(libdw_FOUND AND NOT (CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8))
    message(NOTICE "Native stacks are off: they need x86-64 or aarch64")
    set(libdw_FOUND FALSE)
endif()

file(GLOB native_sources CONFIGURE_DEPENDS sampler/native/*.c)
if(libdw_FOUND)
    set_property(SOURCE ${native_sources} APPEND PROPERTY COMPILE_DEFINITIONS MSSAMPLE_HAS_LIBDW)
    set_property(SOURCE ${native_sources} APPEND PROPERTY INCLUDE_DIRECTORIES ${libdw_INCLUDE_DIRS})
else()
    list(FILTER native_sources EXCLUDE REGEX "/(absent|demangle[a-z_]*|mangled)\\.c$")
    set_property(SOURCE ${native_sources} PROPERTY HEADER_FILE_ONLY ON)
endif()

if(MSSAMPLE_TESTS)
    add_executable(native_walks tests/native_walks.c)
    target_link_libraries(native_walks PRIVATE core)
    set_target_properties(native_walks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
endif()
