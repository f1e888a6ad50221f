# procps 3.3 has another interface, under another name.
find_part(proc2 MSSAMPLE_PROC2 "Name the processes that starve a job, if libproc2 is found"
    "Naming the processes that starve a job is off: libproc2 was not found (Debian: libproc2-dev, from procps 4)"
    libproc2)
if(proc2_FOUND)
    # It is loaded when it is needed, by its soname, which changes along with its enums.
    get_target_property(proc2_link PkgConfig::proc2 INTERFACE_LINK_LIBRARIES)
    get_filename_component(proc2_path ${proc2_link} REALPATH)
    string(REGEX MATCH "libproc2[.]so[.]([0-9]+)" proc2_file ${proc2_path})
    set(proc2_package libproc2-${CMAKE_MATCH_1})
    target_include_directories(command PRIVATE ${proc2_INCLUDE_DIRS})
    set_property(SOURCE cli/process_table.c PROPERTY COMPILE_DEFINITIONS PROC2_FILE="${proc2_file}")
endif()
