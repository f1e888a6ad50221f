# procps 3.3 has another interface, under another name.
find_part(proc2 MSSAMPLE_PROC2 "Name the processes that starve a job, if libproc2 is found"
    "Naming the processes that starve a job is off: libproc2 was not found (Debian: libproc2-dev, from procps 4)"
    libproc2)
if(proc2_FOUND)
    target_link_libraries(command PRIVATE PkgConfig::proc2)
    set_property(SOURCE cli/process_table.c PROPERTY COMPILE_DEFINITIONS MSSAMPLE_HAS_PROC2)
endif()
