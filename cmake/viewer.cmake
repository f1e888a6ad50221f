# The page and its reduction are in the library, for html dumps. The server is in the command.

set(page_folder ${PROJECT_SOURCE_DIR}/viewer/page)
file(GLOB page_sources CONFIGURE_DEPENDS ${page_folder}/*.html ${page_folder}/*.css ${page_folder}/*.js)
add_custom_command(OUTPUT viewer_page.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${page_folder} -DOUTPUT=viewer_page.c
        -P ${CMAKE_CURRENT_LIST_DIR}/embed_page.cmake
    DEPENDS ${page_sources} ${CMAKE_CURRENT_LIST_DIR}/embed_page.cmake)
file(GLOB timeline_sources CONFIGURE_DEPENDS viewer/*.c viewer/timeline/*.c)
target_sources(core PRIVATE ${timeline_sources} ${PROJECT_BINARY_DIR}/viewer_page.c)

file(GLOB server_sources CONFIGURE_DEPENDS viewer/server/*.c)
target_sources(command PRIVATE ${server_sources})

option(MSSAMPLE_SERVER "Serve the viewer and /metrics (needs libmicrohttpd)" ON)
if(MSSAMPLE_SERVER)
    pkg_check_modules(microhttpd QUIET libmicrohttpd>=0.9.71)
endif()
if(MSSAMPLE_SERVER AND microhttpd_FOUND)
    # Its header alone: the library is loaded when it is first needed.
    target_compile_definitions(command PRIVATE MSSAMPLE_MICROHTTPD)
    target_include_directories(command SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
    target_link_libraries(command PRIVATE ${CMAKE_DL_LIBS})
else()
    message(NOTICE "mssample view and --listen are off: they need libmicrohttpd")
endif()
