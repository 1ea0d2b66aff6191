# An interpreter cannot load a module that was built with the sanitizers. CI runs these tests on the wheel.
if(NOT EKGEN_COMPILER OR EKGEN_SANITIZE)
  return()
endif()
find_package(Python 3.10 COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy, pytest" RESULT_VARIABLE lacks_modules ERROR_QUIET)
if(lacks_modules OR NOT TARGET _native)
  missing_test(python "Python with its headers, NumPy and pytest")
  return()
endif()
ekgen_test(python COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python APPEND PROPERTY ENVIRONMENT_MODIFICATION PYTHONPATH=set:${PROJECT_BINARY_DIR}/python
             PATH=path_list_prepend:${PROJECT_BINARY_DIR})
