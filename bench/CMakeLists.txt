add_subdirectory(workloads)
add_subdirectory(inside)
