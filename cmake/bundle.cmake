# A portable build (see scripts/install-toolchain) links some libraries in, and ships the others.
if(NOT MSSAMPLE_BUNDLE)
    return()
endif()

# RPATH comes before LD_LIBRARY_PATH, which on a cluster often names other builds of these.
target_link_options(command PRIVATE -Wl,--disable-new-dtags -Wl,--gc-sections)
target_link_options(mssample PRIVATE -Wl,--disable-new-dtags -Wl,--gc-sections)
set_target_properties(command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_adapters}")
set_target_properties(mssample PROPERTIES INSTALL_RPATH "$ORIGIN/mssample")
set_target_properties(command mssample PROPERTIES BUILD_RPATH ${MSSAMPLE_BUNDLE}/bundle)
set_property(SOURCE sampler/native/libdw.c APPEND PROPERTY COMPILE_DEFINITIONS
    LIBDW_FILE="libdw-mssample.so.1")

install(DIRECTORY ${MSSAMPLE_BUNDLE}/bundle/ DESTINATION ${adapters_folder})
install(DIRECTORY ${MSSAMPLE_BUNDLE}/licenses TYPE DOC)
install(FILES packaging/bundled.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME README.md)
