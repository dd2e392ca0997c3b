cmake_minimum_required(VERSION 4.4)
project(endoeval VERSION 0.2.0 LANGUAGES C CXX)

option(ENDOEVAL_CUDA "Build the CUDA back end if the toolkit is found" ON)
option(ENDOEVAL_TESTS "Build the tests and benchmarks" ON)
option(ENDOEVAL_PYTHON "Build the Python module; needs nanobind" OFF)
option(ENDOEVAL_FUZZ "Link the fuzz targets; needs clang" OFF)
set(ENDOEVAL_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)
include(cmake/targets.cmake)

# A directory includes only from those before it; cmake/check_layers.py enforces the details.
foreach(directory base proto kernels metrics scoring io datasets report authoring client server tools)
  add_subdirectory(${directory})
endforeach()
# Their sources repeat names in anonymous namespaces.
set_target_properties(endoeval-server server_store PROPERTIES UNITY_BUILD OFF)
include(cmake/install.cmake)
if(ENDOEVAL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
if(ENDOEVAL_PYTHON)
  add_subdirectory(python)
endif()
