# Languages, compiler flags and output directories.

# Clang builds the fuzzers.
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "endoeval requires GCC 16 or later, but ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. deploy/install-toolchain.sh installs it.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The Python module links the same objects as the programs.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>")
# Most compile time goes to the same library templates, so a target's sources are compiled in
# batches. Names in anonymous namespaces must therefore be unique within a target.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile sources in batches")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Only the pixel loops gain from -O3; they request it through the `simd` target.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# -Wno-cpp: Debian's Abseil includes <ciso646>, which libstdc++ deprecates with #warning.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-cpp>")
add_link_options(LINKER:--as-needed)
if(ENDOEVAL_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${ENDOEVAL_SANITIZE};-fno-sanitize-recover=all;-g1>")
  # A sanitizer intercepts dlopen, so the caller's DT_RUNPATH does not apply; DT_RPATH does.
  add_link_options(-fsanitize=${ENDOEVAL_SANITIZE} LINKER:--disable-new-dtags)
else()
  # Debian 12's libstdc++ is older than GCC 16 needs. The static copy's symbols are hidden, so that
  # OpenCV and the other shared libraries bind to the system's copy alone.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
  # Its libgcc_s lacks some of GCC 16's arithmetic helpers, so those are linked statically too. The
  # unwinder stays shared, because exceptions cross between libraries.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -l:libstdc++.a -lgcc")
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # With a base directory, checkouts in different locations share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

if(ENDOEVAL_CUDA)
  include(cmake/cuda.cmake)
endif()
