# cmake -DFOLDER=viewer/page -DOUTPUT=FILE.c -P embed_page.cmake: joins the page into one text, as C.

set(import_pattern "import {[^}]*} from \"\\./([a-z]+)\\.js\"")

# Appends a module to `script`, after those that it imports. They all end up in one scope, so their
# top-level names must differ.
macro(add_module name)
    if(NOT is_added_${name})
        set(is_added_${name} TRUE)
        file(READ ${FOLDER}/${name}.js text_${name})
        string(REGEX MATCHALL "${import_pattern}" imports_${name} "${text_${name}}")
        foreach(import ${imports_${name}})
            string(REGEX REPLACE "${import_pattern}" "\\1" imported "${import}")
            add_module(${imported})
        endforeach()
        string(REGEX REPLACE "${import_pattern};\n" "" text "${text_${name}}")
        string(APPEND script "${text}")
    endif()
endmacro()

add_module(main)
file(READ ${FOLDER}/page.html page)
file(READ ${FOLDER}/page.css style)
string(REPLACE "/* page.css */" "${style}" page "${page}")
string(REPLACE "/* main.js */" "${script}" page "${page}")

set(marker "/* data */")
string(FIND "${page}" "${marker}" at)
string(SUBSTRING "${page}" 0 ${at} head)
string(SUBSTRING "${page}" ${at} -1 tail)
string(REPLACE "${marker}" "" tail "${tail}")

set(code "#include \"export/timeline/page.h\"\n")
foreach(part head tail)
    string(HEX "${${part}}" hex)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND code "const unsigned char page_${part}[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
