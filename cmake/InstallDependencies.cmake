# Copies the shared libraries that `program` loads into the prefix's `libraries`, with their licences from Debian's
# packages. Those that every Linux has are left out.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR found
     PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+]))[.]so")
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(MAKE_DIRECTORY ${prefix}/${libraries} ${prefix}/share/ekgen/licences)
foreach(library ${found})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(COPY_FILE ${file} ${prefix}/${libraries}/${name})
  cmake_path(GET file FILENAME real_name)
  execute_process(COMMAND dpkg-query --search "*/${real_name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([^:]+)")
    file(COPY_FILE /usr/share/doc/${CMAKE_MATCH_1}/copyright ${prefix}/share/ekgen/licences/${name}.txt RESULT ignored)
  endif()
endforeach()
