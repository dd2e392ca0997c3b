# Enables CUDA and sets ENDOEVAL_HAS_CUDA if there is a toolkit. An unusable toolkit is an error.

find_program(ENDOEVAL_NVCC NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc
             PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
if(NOT ENDOEVAL_NVCC)
  message(STATUS "No CUDA toolkit: building the CPU back end alone")
  return()
endif()
set(CMAKE_CUDA_COMPILER ${ENDOEVAL_NVCC})

# nvcc 13.0 supports host compilers up to GCC 15, and C++20.
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12)
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    message(FATAL_ERROR "${ENDOEVAL_NVCC} needs GCC 12 to 15 as its host compiler. Install g++-12, "
      "set CUDAHOSTCXX, or set ENDOEVAL_CUDA=OFF to build the CPU back end alone.")
  endif()
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# Machine code runs on later minor versions of its architecture; sm_75's PTX serves any other GPU.
set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90-real 100-real 120-real CACHE STRING "")

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "endoeval requires CUDA 13 or later, but ${ENDOEVAL_NVCC} is "
    "${CMAKE_CUDA_COMPILER_VERSION}. Set ENDOEVAL_CUDA=OFF to build the CPU back end alone.")
endif()
set(ENDOEVAL_HAS_CUDA ON)

# The host compiler's directories would put its older libstdc++ before GCC 16's.
list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/gcc/")
list(FILTER CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/gcc/")

# The formulas state where they fuse a multiply and an add, so both back ends round alike.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>")
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--compress-mode=size;-Xfatbin=-compress-all>")
