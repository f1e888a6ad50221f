# A stand-in for CUPTI, and a program that plays both CUDA's driver and a job.
add_library(fake_cupti SHARED fake_cupti.c)
target_link_libraries(fake_cupti PRIVATE cuda_headers)
set_target_properties(fake_cupti PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)

add_executable(cuda_job job.c driver.c nvtx_job.c)
target_link_libraries(cuda_job PRIVATE mssample cuda_headers)
set_target_properties(cuda_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)

# Older toolkits have no payload extension.
if(EXISTS ${MSSAMPLE_NVTX_INCLUDE}/nvtx3/nvToolsExtPayload.h)
    add_executable(nvtx_payloads nvtx_payloads.c)
    target_link_libraries(nvtx_payloads PRIVATE cuda_headers)
    set_target_properties(nvtx_payloads PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
endif()
