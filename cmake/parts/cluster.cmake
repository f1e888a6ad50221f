# `mssample cluster`.
find_part(sqlite MSSAMPLE_CLUSTER "Build `mssample cluster`, if SQLite is found"
    "mssample cluster is off: SQLite 3.32 was not found (Debian: libsqlite3-dev)" sqlite3>=3.32)
if(NOT sqlite_FOUND)
    return()
endif()

# Each cluster/sql/NAME.sql becomes the string sql_NAME.
file(GLOB cluster_scripts CONFIGURE_DEPENDS cluster/sql/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cluster_scripts})
set(cluster_strings "")
foreach(script ${cluster_scripts})
    get_filename_component(name ${script} NAME_WE)
    file(READ ${script} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND cluster_strings "const char sql_${name}[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT generated/cluster_sql.c CONTENT "${cluster_strings}")

file(GLOB cluster_sources CONFIGURE_DEPENDS cluster/*.c)
target_sources(command PRIVATE ${cluster_sources} ${PROJECT_BINARY_DIR}/generated/cluster_sql.c)
target_link_libraries(command PRIVATE PkgConfig::sqlite)
target_compile_definitions(command PRIVATE MSSAMPLE_HAS_CLUSTER)

if(MSSAMPLE_TESTS)
    add_executable(write_ranks tests/write_ranks.c)
    target_link_libraries(write_ranks PRIVATE core)
    set_target_properties(write_ranks PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)

    # Never built, but it tells clang-tidy how the guide's example is compiled.
    find_path(solver_mpi_headers mpi.h PATH_SUFFIXES mpich mpi)
    if(solver_mpi_headers)
        add_library(solver_objects OBJECT EXCLUDE_FROM_ALL examples/solver.c)
        target_include_directories(solver_objects SYSTEM PRIVATE ${solver_mpi_headers})
    endif()
endif()
