# libmssample, shared and static, with its header, pkg-config file and CMake package.

configure_file(api/mssample.h include/mssample.h COPYONLY)

set(symbol_map ${PROJECT_SOURCE_DIR}/api/mssample.map)
add_library(mssample SHARED)
target_link_libraries(mssample PRIVATE core)
target_include_directories(mssample INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
add_library(mssample::mssample ALIAS mssample)
# nodelete: a writer on a stalled disk may still be running when its host calls dlclose.
target_link_options(mssample PRIVATE -Wl,--version-script=${symbol_map} -Wl,-z,nodelete)
set_target_properties(mssample PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${symbol_map})

# One object whose internal names are local, so that they can't clash with a host's.
set(core_libraries ${msgpack_LDFLAGS} ${yaml_LDFLAGS} ${zstd_LDFLAGS})
if(MSSAMPLE_BUNDLE) # the host may not have them, so they go inside
    set(inner_libraries ${core_libraries})
    set(core_libraries "")
endif()
add_custom_command(OUTPUT mssample.o
    COMMAND ${CMAKE_LINKER} -r -o mssample.o $<TARGET_OBJECTS:core> ${inner_libraries}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard -G cpu_sampler_* -G mss_* mssample.o
    VERBATIM
    DEPENDS core $<TARGET_OBJECTS:core>
    COMMAND_EXPAND_LISTS)
add_library(mssample_static STATIC mssample.o)
set_target_properties(mssample_static PROPERTIES OUTPUT_NAME mssample LINKER_LANGUAGE C)

# The paths are relative to the file, so that `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(JOIN " " pc_private_libs ${core_libraries} -pthread -ldl)
configure_file(cmake/mssample.pc.in mssample.pc @ONLY)

install(TARGETS mssample EXPORT mssample INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS mssample_static)
install(FILES api/mssample.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/mssample.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(mssampleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mssample)
install(EXPORT mssample NAMESPACE mssample:: FILE mssampleConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/mssampleConfigVersion.cmake DESTINATION ${package_folder})

set(MSSAMPLE_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the Python package is installed")
install(DIRECTORY adapters/python/mssample DESTINATION ${MSSAMPLE_PYTHON_DIR}
    FILES_MATCHING PATTERN *.py PATTERN py.typed PATTERN __pycache__ EXCLUDE)
