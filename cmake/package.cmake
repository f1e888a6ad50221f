# `cpack` in the build folder makes a .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mssample authors" CACHE STRING "The package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Follows a command's whole process tree, counts every CPU second and every page\n"
    "once, and says why the job is slow. Has the command, the C library and the Python package.")
string(JOIN "" CPACK_DEBIAN_PACKAGE_DESCRIPTION ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})
# What is loaded at run time leaves no trace for dpkg-shlibdeps.
if(ncursesw_FOUND)
    list(APPEND loaded_packages libncursesw6)
endif()
if(microhttpd_FOUND)
    list(APPEND loaded_packages libmicrohttpd12)
endif()
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS ${loaded_packages})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS python3)
include(CPack)
