# embed_files(ARRAY NAME|NAME_WE PATTERN...)
# Writes ARRAY.inc in the current build directory: a C array with the name and the text of each file that
# matches one of the patterns. With NAME_WE, the names lack their extensions.
function(embed_files array name_part)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(rows "")
  foreach(path ${paths})
    get_filename_component(name ${path} ${name_part})
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND rows "    {\"${name}\", \"${bytes}\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${array}.inc @ONLY
       CONTENT "static const struct {\n    const char *name, *text;\n} @array@[] = {\n@rows@};\n")
endfunction()
