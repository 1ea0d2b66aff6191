# Finds the newest libclang from version 17 on, and defines the target LibClang::LibClang.
# Set LibClang_ROOT to choose an installation.

file(GLOB _libclang_prefixes /usr/lib/llvm-* /usr/lib/llvm/* /usr/lib64/llvm* /usr/local/llvm*
     /opt/homebrew/opt/llvm* /usr/local/opt/llvm*)
list(SORT _libclang_prefixes COMPARE NATURAL ORDER DESCENDING)

# Older versions cannot say which operator an expression has.
foreach(prefix ${LibClang_ROOT} $ENV{LibClang_ROOT} ${CMAKE_PREFIX_PATH} ${_libclang_prefixes}
               ${CMAKE_SYSTEM_PREFIX_PATH})
  if(NOT LibClang_LIBRARY AND EXISTS ${prefix}/include/clang-c/Index.h)
    file(STRINGS ${prefix}/include/clang-c/Index.h _libclang_is_recent REGEX clang_getCursorBinaryOperatorKind)
    if(_libclang_is_recent)
      find_library(LibClang_LIBRARY NAMES clang libclang PATHS ${prefix}/lib ${prefix}/lib64 NO_DEFAULT_PATH)
      if(LibClang_LIBRARY)
        set(LibClang_INCLUDE_DIR ${prefix}/include CACHE PATH "The directory that holds clang-c/Index.h")
      endif()
    endif()
  endif()
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibClang REQUIRED_VARS LibClang_LIBRARY LibClang_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "ekgen needs libclang 17 or newer (on Debian, libclang-19-dev)")
mark_as_advanced(LibClang_LIBRARY LibClang_INCLUDE_DIR)

if(LibClang_FOUND AND NOT TARGET LibClang::LibClang)
  add_library(LibClang::LibClang UNKNOWN IMPORTED)
  set_target_properties(LibClang::LibClang PROPERTIES IMPORTED_LOCATION ${LibClang_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${LibClang_INCLUDE_DIR})
endif()
