# The adapter behind --cuda. It finds CUPTI at run time, so it links nothing of CUDA's.
option(MSSAMPLE_CUDA "Build the adapter for --cuda, if the CUDA toolkit is found" ON)
if(NOT MSSAMPLE_CUDA)
    return()
endif()

# FindCUDAToolkit would insist on nvcc. build-cuda is what scripts/install-cupti makes.
set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
    $ENV{CONDA_PREFIX} /usr/local/cuda /opt/cuda ${PROJECT_SOURCE_DIR}/build-cuda)
set(cuda_hints "")
foreach(root ${cuda_roots})
    file(GLOB cuda_targets ${root}/targets/*)
    list(APPEND cuda_hints ${cuda_targets} ${root} ${root}/extras/CUPTI)
endforeach()
find_path(MSSAMPLE_CUPTI_INCLUDE cupti_activity.h HINTS ${cuda_hints} PATH_SUFFIXES include)
find_path(MSSAMPLE_CUDA_INCLUDE cuda.h HINTS ${cuda_hints} PATH_SUFFIXES include)
find_path(MSSAMPLE_NVTX_INCLUDE nvtx3/nvToolsExt.h HINTS ${cuda_hints} PATH_SUFFIXES include)
find_library(MSSAMPLE_CUPTI_LIBRARY cupti HINTS ${cuda_hints} PATH_SUFFIXES lib64 lib)
# The demangler is linked in, since loading a libstdc++ could break a program that needs a newer one.
find_library(MSSAMPLE_DEMANGLER libsupc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})

if(NOT (MSSAMPLE_CUPTI_INCLUDE AND MSSAMPLE_CUDA_INCLUDE AND MSSAMPLE_NVTX_INCLUDE
        AND MSSAMPLE_CUPTI_LIBRARY))
    message(NOTICE "--cuda is off: no CUDA toolkit with CUPTI and NVTX was found "
        "(set CUDAToolkit_ROOT, or run scripts/install-cupti)")
    return()
endif()
file(STRINGS ${MSSAMPLE_CUDA_INCLUDE}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX REPLACE "[^0-9]*([0-9]+)[0-9][0-9][0-9].*" "\\1" cuda_major "${cuda_version}")
if(cuda_major LESS 12)
    message(NOTICE "--cuda is off: it needs the headers of CUDA 12 or later, not ${cuda_major}")
    return()
elseif(NOT MSSAMPLE_DEMANGLER)
    message(NOTICE "--cuda is off: libsupc++.a was not found (Debian: g++)")
    return()
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE
    ${MSSAMPLE_CUPTI_INCLUDE} ${MSSAMPLE_CUDA_INCLUDE} ${MSSAMPLE_NVTX_INCLUDE})
target_compile_definitions(cuda_headers INTERFACE MSSAMPLE_BUILT_CUPTI="${MSSAMPLE_CUPTI_LIBRARY}")
target_link_libraries(cuda_headers INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB cuda_sources CONFIGURE_DEPENDS adapters/cuda/*.c)
add_library(mssample_cuda MODULE ${cuda_sources})
target_link_libraries(mssample_cuda PRIVATE mssample cuda_headers ${MSSAMPLE_DEMANGLER})
# nodelete: NVTX closes it after looking for an extension that it lacks.
target_link_options(mssample_cuda PRIVATE -Wl,--exclude-libs,ALL -Wl,-z,nodelete)
set_target_properties(mssample_cuda PROPERTIES OUTPUT_NAME mssample-cuda INSTALL_RPATH "$ORIGIN/..")
install(TARGETS mssample_cuda DESTINATION ${adapters_folder})

if(MSSAMPLE_TESTS)
    add_subdirectory(tests/cuda)
endif()
