# Man pages, shell completion, the manual and the examples.

# A page whose body is a commented file, so that the two can't disagree.
function(add_page_of name section purpose introduction file)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} body)
    string(REPLACE "\\" "\\e" body "${body}")
    string(REPLACE "-" "\\-" body "${body}")
    string(REPLACE "'" "\\(aq" body "${body}")
    string(TOUPPER ${name} title)
    file(WRITE ${PROJECT_BINARY_DIR}/${name}.${section}
        ".TH ${title} ${section} \"\" \"mssample ${PROJECT_VERSION}\"\n"
        ".SH NAME\n${name} \\- ${purpose}\n.SH DESCRIPTION\n${introduction}\n.PP\n.nf\n${body}.fi\n"
        ".SH SEE ALSO\n.BR mssample (1)\n")
    install(FILES ${PROJECT_BINARY_DIR}/${name}.${section}
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

function(add_printed file folder)
    add_custom_command(OUTPUT printed/${file}
        COMMAND ${CMAKE_COMMAND} -E make_directory printed
        COMMAND command ${ARGN} > printed/${file}
        DEPENDS command)
    target_sources(printed PRIVATE printed/${file})
    install(FILES ${PROJECT_BINARY_DIR}/printed/${file} DESTINATION ${folder})
endfunction()

add_page_of(libmssample 3 "sample a process tree from C, and query it"
    "Include <mssample.h>, which follows, and build with the flags of pkg\\-config mssample."
    ${PROJECT_SOURCE_DIR}/api/mssample.h)
add_page_of(mssample.yaml 5 "the config of mssample" "An example that has every key:"
    ${PROJECT_SOURCE_DIR}/examples/sampler.yaml)

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR) # the command prints these itself
    add_custom_target(printed ALL)
    add_printed(mssample.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
    add_printed(mssample ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
    add_printed(_mssample ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions completion zsh)
    add_printed(mssample.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)
endif()

install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
