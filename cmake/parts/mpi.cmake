# `--mpi`: the library that is preloaded, an adapter for each MPI that is found, and the source
# from which users build adapters for other MPIs.
option(MSSAMPLE_MPI "Build an adapter for each MPI that is found" ON)
set(MSSAMPLE_MPICC "mpicc;mpicc.mpich;mpicc.openmpi" CACHE STRING
    "The C compiler wrappers of the MPIs to build adapters for")

# Sets mpi_family, mpi_abi, mpi_includes and mpi_library, or leaves the family empty.
function(describe_mpi wrapper)
    set(mpi_family "" PARENT_SCOPE)
    execute_process(COMMAND ${wrapper} -show OUTPUT_VARIABLE shown ERROR_QUIET)
    if(NOT shown MATCHES "-lmpi") # Cray's cc
        execute_process(COMMAND ${wrapper} --cray-print-opts=all OUTPUT_VARIABLE shown ERROR_QUIET)
    endif()
    # Cray's libraries are named for their compiler, as in -lmpi_gnu_123.
    set(compiler "_(gnu|cray|intel|nvidia|pgi|aocc|amd)(_[0-9]+)?")
    execute_process(COMMAND ${wrapper} -E -dM -include mpi.h -x c /dev/null
        OUTPUT_VARIABLE macros ERROR_QUIET)
    separate_arguments(words UNIX_COMMAND "${shown}")
    foreach(word ${words})
        if(word MATCHES "^-I(.+)")
            list(APPEND includes ${CMAKE_MATCH_1})
        elseif(word MATCHES "^-L(.+)")
            list(APPEND folders ${CMAKE_MATCH_1})
        elseif(word MATCHES "^-l(mpi(ch)?(${compiler})?)$")
            set(name ${CMAKE_MATCH_1})
        endif()
    endforeach()
    if(NOT name)
        return()
    endif()
    find_library(found_mpi ${name} HINTS ${folders})
    get_filename_component(library "${found_mpi}" REALPATH)
    unset(found_mpi CACHE)
    if(NOT library MATCHES "\\.so\\.([0-9]+)[^/]*$")
        return()
    endif()
    set(mpi_abi ${CMAKE_MATCH_1} PARENT_SCOPE)
    set(mpi_includes ${includes} PARENT_SCOPE)
    set(mpi_library ${library} PARENT_SCOPE)
    if(macros MATCHES "#define OPEN_MPI ")
        set(mpi_family openmpi PARENT_SCOPE)
    elseif(macros MATCHES "#define MPICH_VERSION ")
        set(mpi_family mpich PARENT_SCOPE)
    endif()
endfunction()

# Builds SOURCE against the MPI that was last described, as FOLDER/NAME.FAMILY.
function(add_mpi_program source folder)
    get_filename_component(name ${source} NAME_WE)
    set(target mpi_${name}_${mpi_family})
    add_executable(${target} ${source})
    target_include_directories(${target} SYSTEM PRIVATE ${mpi_includes})
    target_link_libraries(${target} PRIVATE mssample ${mpi_library} Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}.${mpi_family}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

function(add_mpi_adapter target)
    list(TRANSFORM ARGN PREPEND adapters/mpi/)
    add_library(${target} MODULE ${ARGN})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    install(TARGETS ${target} DESTINATION ${adapters_folder})
endfunction()

set(mpi_adapters "")
foreach(wrapper ${MSSAMPLE_MPICC})
    if(NOT MSSAMPLE_MPI OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
        break()
    endif()
    describe_mpi(${wrapper})
    set(adapter mssample-${mpi_family}${mpi_abi})
    if(NOT mpi_family OR TARGET ${adapter})
        continue()
    endif()
    # adapters/mpi/build.sh has the same sources and options.
    add_mpi_adapter(${adapter} groups.c handles.c host.c notes.c redirect.c requests.c timing.c
        wrappers.c)
    target_include_directories(${adapter} SYSTEM PRIVATE ${mpi_includes})
    target_compile_options(${adapter} PRIVATE -fexceptions -fno-plt)
    target_link_libraries(${adapter} PRIVATE mssample)
    set_target_properties(${adapter} PROPERTIES INSTALL_RPATH "$ORIGIN/..")
    list(APPEND mpi_adapters ${adapter})
    if(MSSAMPLE_TESTS)
        foreach(name calls polls steps stuck)
            add_mpi_program(tests/mpi/${name}.c workloads)
        endforeach()
        add_mpi_program(bench/mpi_jobs/call_cost.c bench)
        # Never built, but it tells clang-tidy how the probe is compiled.
        add_library(${adapter}-probe OBJECT EXCLUDE_FROM_ALL adapters/mpi/probe.c)
        target_include_directories(${adapter}-probe SYSTEM PRIVATE ${mpi_includes})
    endif()
endforeach()

if(mpi_adapters AND MSSAMPLE_TESTS)
    add_executable(open_calls tests/mpi/open_calls.c)
    target_link_libraries(open_calls PRIVATE core)
    set_target_properties(open_calls PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
endif()

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    message(NOTICE "mssample --mpi is off: it needs a 64-bit system")
    return()
elseif(MSSAMPLE_MPI AND NOT mpi_adapters)
    message(NOTICE "No MPI adapter is built: no shared MPICH or Open MPI was found. "
        "`mssample mpi-adapter` can build one later")
endif()

add_mpi_adapter(mssample-mpi choice.c identity.c preload.c)
# It is loaded into programs that have no sanitizer's runtime.
target_compile_options(mssample-mpi PRIVATE -fno-sanitize=all)
target_link_options(mssample-mpi PRIVATE -fno-sanitize=all)

# What `mssample mpi-adapter` compiles.
file(GLOB mpi_source RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS adapters/mpi/*)
list(FILTER mpi_source EXCLUDE REGEX "/(choice|preload)\\.")
foreach(file ${mpi_source} api/mssample.h base/base.h base/clock.h base/mpi_awaited.h emit/mpi_hooks.h)
    configure_file(${file} mpi-source/${file} COPYONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/mpi-source DESTINATION ${adapters_folder})
