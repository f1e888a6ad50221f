# The page is in the library, which writes it as a file. The server is in the command alone.

set(page_folder ${PROJECT_SOURCE_DIR}/viewer/page)
set(embed_page ${PROJECT_SOURCE_DIR}/viewer/embed_page.cmake)
file(GLOB page_sources CONFIGURE_DEPENDS ${page_folder}/*.html ${page_folder}/*.css ${page_folder}/*.js)
add_custom_command(OUTPUT generated/page.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${page_folder} -DOUTPUT=generated/page.c -P ${embed_page}
    DEPENDS ${page_sources} ${embed_page})
target_sources(core PRIVATE ${PROJECT_BINARY_DIR}/generated/page.c)

file(GLOB server_sources CONFIGURE_DEPENDS viewer/server/*.c)
# It finds a folder's recordings as `cluster` does, also in a build that has no SQLite.
target_sources(command PRIVATE ${server_sources} cluster/candidates.c)

# libmicrohttpd is loaded when it is needed, so the build takes only its header.
find_part(microhttpd MSSAMPLE_SERVER "Build `mssample view` and --listen, if libmicrohttpd is found"
    "mssample view and --listen are off: libmicrohttpd was not found (Debian: libmicrohttpd-dev)"
    libmicrohttpd>=0.9.71)
if(microhttpd_FOUND)
    set_property(SOURCE viewer/server/http.c APPEND PROPERTY COMPILE_DEFINITIONS MSSAMPLE_HAS_SERVER)
    set_property(SOURCE viewer/server/http.c APPEND PROPERTY INCLUDE_DIRECTORIES ${microhttpd_INCLUDE_DIRS})
endif()

if(MSSAMPLE_TESTS)
    add_executable(inside_busy_recording bench/inside/busy_recording.c)
    set_target_properties(inside_busy_recording PROPERTIES
        OUTPUT_NAME busy_recording
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
    target_link_libraries(inside_busy_recording PRIVATE core)
endif()
