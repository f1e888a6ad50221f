# Joins the files in FOLDER into one page, and writes it to OUTPUT as C.

# Each script may use those before it.
set(scripts format dom state source summary plot charts heat lanes gestures main)

file(READ ${FOLDER}/page.html page)
file(READ ${FOLDER}/page.css style)
set(script "")
foreach(name ${scripts})
    file(READ ${FOLDER}/${name}.js text)
    # They share one module, so their top-level names must differ.
    string(REGEX REPLACE "import [^;]* from \"[^\"]*\";\n" "" text "${text}")
    string(APPEND script "${text}")
endforeach()
string(REPLACE "/* page.css */" "${style}" page "${page}")
string(REPLACE "/* scripts */" "${script}" page "${page}")

set(marker "/* data */")
string(FIND "${page}" "${marker}" at)
string(SUBSTRING "${page}" 0 ${at} head)
string(SUBSTRING "${page}" ${at} -1 tail)
string(REPLACE "${marker}" "" tail "${tail}")

set(code "#include \"viewer/page.h\"\n")
foreach(part head tail)
    string(HEX "${${part}}" hex)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND code "const unsigned char page_${part}[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
