# The tests measure these programs' CPU and memory, so they get none of the project's sanitizer
# or coverage flags.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "" COMPILE_DEFINITIONS "")
set(CMAKE_C_FLAGS "")
set(CMAKE_EXE_LINKER_FLAGS "")

find_package(Threads REQUIRED)

function(add_workload name)
    add_executable(workload_${name} ${ARGN})
    target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
    target_compile_options(workload_${name} PRIVATE -Wall -Wextra -Wshadow -Wconversion -Werror)
    target_link_libraries(workload_${name} PRIVATE Threads::Threads)
    set_target_properties(workload_${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/workloads)
endfunction()

add_workload(actor
    actor/cpu.c
    actor/io.c
    actor/main.c
    actor/memory.c
    actor/report.c
    actor/signals.c
    actor/steps.c
    actor/tasks.c)
add_workload(deny_perf deny_perf.c)
add_workload(probe_perf probe_perf.c)
add_workload(pages pages.c)
add_workload(stuck stuck.c)
add_workload(waiter waiter.c)
add_workload(embedder embedder.c)
target_link_libraries(workload_embedder PRIVATE ${CMAKE_DL_LIBS})
