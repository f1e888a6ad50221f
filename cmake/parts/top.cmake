# `mssample top`. ncurses is loaded when it is needed, so the build takes only its header.
find_part(ncursesw MSSAMPLE_TOP "Build `mssample top`, if ncurses is found"
    "mssample top is off: ncursesw was not found (Debian: libncurses-dev)" ncursesw)
if(ncursesw_FOUND)
    file(GLOB top_sources CONFIGURE_DEPENDS cli/top/*.c)
    target_sources(command PRIVATE ${top_sources})
    target_include_directories(command PRIVATE ${ncursesw_INCLUDE_DIRS})
    set_property(SOURCE cli/commands/top.c APPEND PROPERTY COMPILE_DEFINITIONS MSSAMPLE_HAS_TOP)
endif()
