# NVML is loaded at run time. The tests have a stand-in for it, and two for older drivers.
if(MSSAMPLE_TESTS)
    foreach(name nvml old_nvml nvml_535)
        add_library(${name} SHARED tests/nvml/stand_in.c)
        target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
        set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
            LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads/${name})
    endforeach()
    target_compile_definitions(old_nvml PRIVATE OLD_DRIVER)
    target_compile_definitions(nvml_535 PRIVATE EARLY_535)
endif()
