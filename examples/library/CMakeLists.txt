cmake_minimum_required(VERSION 4.4)
project(score_arrays LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(endoeval 0.2 REQUIRED)
add_executable(score_arrays score_arrays.cc)
target_link_libraries(score_arrays PRIVATE endoeval::core)
# For a system whose libstdc++ is older than the compiler's, such as Debian 12.
target_link_options(score_arrays PRIVATE -static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
