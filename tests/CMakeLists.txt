find_package(GTest REQUIRED)
include(GoogleTest)

function(endoeval_test name)
  endoeval_program(${name} ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

endoeval_library(file_bytes SOURCES support/file_bytes.cc PUBLIC zip_static)
endoeval_library(backend_test SOURCES support/backend_test.cc PUBLIC kernels)

# The same tests run on each SIMD target, on a GPU if there is one, and in the simulator.
add_library(backend_cases OBJECT kernels/conversion_test.cc kernels/depth_test.cc kernels/lpips_test.cc
            kernels/model.cc
            kernels/views_test.cc scoring/backend_session_test.cc)
target_link_libraries(backend_cases PUBLIC scoring)
endoeval_test(kernel-tests LIBRARIES backend_cases backend_test)

# ThreadSanitizer cannot follow the simulator's fibres.
if(NOT ENDOEVAL_SANITIZE MATCHES thread)
  set_source_files_properties(${ENDOEVAL_SIMULATED_SOURCES} PROPERTIES LANGUAGE CXX)
  # These objects define every symbol of the `kernels` library, so the linker takes none from it.
  add_library(simulated_kernels OBJECT ${ENDOEVAL_SIMULATED_SOURCES} kernels/simulator/producer.cc
              kernels/simulator/simulator.cc)
  target_include_directories(simulated_kernels BEFORE PRIVATE kernels/simulator)
  target_compile_definitions(simulated_kernels PRIVATE ENDOEVAL_HAS_CUDA)
  target_compile_options(simulated_kernels PRIVATE -ffp-contract=off -Wno-unknown-pragmas)
  endoeval_test(simulated-cuda-tests
    SOURCES kernels/simulator/device_cache_test.cc support/backend_test.cc
    LIBRARIES simulated_kernels backend_cases)
  target_include_directories(simulated-cuda-tests BEFORE PRIVATE kernels/simulator)
  target_compile_definitions(simulated-cuda-tests PRIVATE ENDOEVAL_SIMULATED_CUDA)
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS
  base/*.cc client/*.cc datasets/*.cc io/*.cc metrics/*.cc report/*.cc scoring/session_test.cc
  server/*.cc)
endoeval_test(unit-tests
  SOURCES ${unit_sources}
  LIBRARIES file_bytes backend_test client report_html server_admin server_leaderboard server_submission)

# Loaded into the server by the end-to-end tests, to make its disk and decoder fail.
add_library(faults MODULE end_to_end/faults.cc)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(faults PRIVATE -fno-sanitize=all)

file(GLOB test_files CONFIGURE_DEPENDS end_to_end/test_*.py)
if(NOT ENDOEVAL_PYTHON)
  list(FILTER test_files EXCLUDE REGEX "/test_python_[a-z]*.py$")
endif()
foreach(file IN LISTS test_files)
  cmake_path(GET file STEM name)
  add_test(NAME end_to_end/${name} COMMAND /usr/bin/python3 -B -m pytest -q ${file}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(end_to_end/${name} PROPERTIES TIMEOUT 1200
    ENVIRONMENT "ENDOEVAL_BUILD=${PROJECT_BINARY_DIR};ENDOEVAL_SANITIZE=${ENDOEVAL_SANITIZE}")
endforeach()

add_subdirectory(fuzz)

# Built here so that lint covers it. test_install.py builds it against the installed package.
add_library(library_example OBJECT ${PROJECT_SOURCE_DIR}/examples/library/score_arrays.cc)
target_link_libraries(library_example PRIVATE scoring)
