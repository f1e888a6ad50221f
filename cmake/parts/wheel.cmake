# Puts the library inside the Python package, which is where that looks for it. pyproject.toml says
# what else goes into a wheel.

if(NOT SKBUILD) # a relative link, so that the installation can move
    get_filename_component(python_package ${MSSAMPLE_PYTHON_DIR}/mssample ABSOLUTE
        BASE_DIR ${CMAKE_INSTALL_PREFIX})
    file(RELATIVE_PATH package_to_library ${python_package} ${CMAKE_INSTALL_FULL_LIBDIR}/libmssample.so.1)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python-link)
    file(CREATE_LINK ${package_to_library} ${PROJECT_BINARY_DIR}/python-link/libmssample.so.1 SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/python-link/libmssample.so.1
        DESTINATION ${MSSAMPLE_PYTHON_DIR}/mssample)
    return()
endif()

# A wheel holds no links, and pip decides how far the package is from the prefix. So it has copies.
install(TARGETS mssample LIBRARY DESTINATION ${SKBUILD_PLATLIB_DIR}/mssample NAMELINK_SKIP)
if(MSSAMPLE_BUNDLE)
    install(DIRECTORY ${MSSAMPLE_BUNDLE}/bundle/ DESTINATION ${SKBUILD_PLATLIB_DIR}/mssample/mssample
        FILES_MATCHING PATTERN libdw* PATTERN libelf*)
    install(DIRECTORY ${MSSAMPLE_BUNDLE}/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
    file(READ packaging/bundled.md notice)
    string(REPLACE lib/mssample/ ${adapters_folder}/ notice "${notice}")
    file(WRITE ${PROJECT_BINARY_DIR}/bundled.md "${notice}\n"
        "The Python package has a second copy of elfutils, in its folder `mssample/mssample`.\n")
    install(FILES ${PROJECT_BINARY_DIR}/bundled.md DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled
        RENAME README.md)
endif()
