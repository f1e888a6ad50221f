# Benchmarks that call the project's own code, so that a fake clock can stand in for hours.
foreach(name long_recording many_ticks query_cost)
    add_executable(inside_${name} ${name}.c)
    set_target_properties(inside_${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
    target_link_libraries(inside_${name} PRIVATE core)
endforeach()

add_executable(event_cost event_cost.c)
set_target_properties(event_cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(event_cost PRIVATE mssample)
