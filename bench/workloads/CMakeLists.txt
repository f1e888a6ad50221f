find_package(Threads REQUIRED)

# The prefix keeps these short names clear of other targets.
foreach(name churn cow_growth floor handover herd one_cause remap spin storm)
    add_executable(workload_${name} ${name}.c workload.c)
    set_target_properties(workload_${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
    target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
    target_link_libraries(workload_${name} PRIVATE Threads::Threads m)
endforeach()
# Its stacks are measured, so it is built as most programs are, whatever the build's type.
target_compile_options(workload_one_cause PRIVATE -O2 -g -fomit-frame-pointer)
