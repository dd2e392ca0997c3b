# Everything comes from the system's packages; ./run lists them.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(OpenCV REQUIRED COMPONENTS core imgproc imgcodecs calib3d aruco)
find_package(SQLite3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(utf8cpp REQUIRED)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy-contrib libhwy)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libtiff-4 OpenEXR)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(MHD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(PQ REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# What the client uses is linked statically everywhere: the client must be one file, and the others
# start faster without sixty shared libraries.
set(OPENSSL_USE_STATIC_LIBS ON)
set(Protobuf_USE_STATIC_LIBS ON)
find_package(OpenSSL REQUIRED)
find_package(Protobuf REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

function(endoeval_static_package target)
  pkg_check_modules(${target} REQUIRED ${ARGN})
  set(libraries ${${target}_STATIC_LIBRARIES})
  list(REMOVE_ITEM libraries dl m pthread rt)
  list(REMOVE_DUPLICATES libraries)
  list(TRANSFORM libraries REPLACE "(.+)" ":lib\\1.a")
  list(JOIN libraries "," libraries)
  add_library(${target} INTERFACE)
  target_link_libraries(${target} INTERFACE "$<LINK_GROUP:RESCAN,${libraries}>")
endfunction()

endoeval_static_package(absl_static
  absl_statusor absl_strings absl_str_format absl_time absl_flat_hash_map absl_flat_hash_set)
endoeval_static_package(grpc_static grpc++ protobuf)
add_library(grpc_reflection INTERFACE)
target_link_libraries(grpc_reflection INTERFACE :libgrpc++_reflection.a grpc_static)
endoeval_static_package(re2_static re2)
endoeval_static_package(zip_static minizip zlib)
endoeval_static_package(cmark_static libcmark-gfm)
endoeval_static_package(utf8proc_static libutf8proc)
# Debian has no static toml++, so it is used as a header-only library, without its package's flags.
pkg_check_modules(TOML REQUIRED tomlplusplus)

# Static, with unused sections dropped, because Debian's shared libopencv_core loads OpenGL and X11.
set(opencv_modules aruco calib3d features2d flann imgproc core)
list(TRANSFORM opencv_modules REPLACE "(.+)" ":libopencv_\\1.a")
add_library(no_opengl STATIC cmake/no_opengl.cc)
add_library(opencv_static INTERFACE)
target_include_directories(opencv_static SYSTEM INTERFACE ${OpenCV_INCLUDE_DIRS})
target_link_libraries(opencv_static INTERFACE
  ${opencv_modules} no_opengl :liblapack_pic.a :libgfortran.so.5 blas tbb z ${CMAKE_DL_LIBS})
target_link_options(opencv_static INTERFACE LINKER:--gc-sections)

# Highway compiles each pixel loop for every instruction set in kernels/cpu/simd_target.h. Its
# one-lane fallback and SVE's sizeless vectors cannot transpose bytes, so x86 starts at SSSE3 and
# Arm uses only NEON.
add_library(simd INTERFACE)
target_link_libraries(simd INTERFACE PkgConfig::HWY)
target_compile_options(simd INTERFACE -O3 -ffp-contract=off -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  target_compile_options(simd INTERFACE -mssse3)
  target_compile_definitions(simd INTERFACE "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3_DL)")
else()
  target_compile_definitions(simd INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()
