find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Debian's static libraries cannot go into a shared object, so the module takes our archives without
# their dependencies, and links the shared forms of those.
pkg_check_modules(MODULE_LIBRARIES REQUIRED IMPORTED_TARGET
  absl_statusor absl_strings absl_str_format absl_time absl_flat_hash_map minizip re2 zlib)
set(archives report io io_simd scoring metrics messages kernels kernels_cpu base base_core)
list(TRANSFORM archives REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE archive_files)

set(sources batch_scoring.cc frame_inputs.cc module.cc state_rows.cc tensors.cc)

# endoeval_python_module(NAME DIRECTORY VERSION_SCRIPT [LIBRARIES...]): builds DIRECTORY/_core.*.so.
function(endoeval_python_module name directory version_script)
  nanobind_add_module(${name} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
  add_dependencies(${name} ${archives})
  target_include_directories(${name} SYSTEM PRIVATE ${ENDOEVAL_GENERATED})
  target_link_libraries(${name} PRIVATE ${ARGN} ${archive_files} opencv_static
    PkgConfig::MODULE_LIBRARIES PkgConfig::HWY PkgConfig::ISAL :libprotobuf.so :libcrypto.so)
  target_link_options(${name} PRIVATE LINKER:--version-script=${version_script})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${directory}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/lib/endoeval DEFINE_SYMBOL ""
    LINK_DEPENDS "${version_script};${archive_files}")
endfunction()

endoeval_python_module(python_module ${CMAKE_CURRENT_BINARY_DIR}
  ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(ENDOEVAL_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(python_module PRIVATE CUDA::cudart_static)
endif()
add_dependencies(python_module endoeval endoeval-score endoeval-server)

# The package, with the programs inside it.
set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY endoeval DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(TARGETS python_module DESTINATION endoeval ${component})
install(TARGETS endoeval endoeval-score endoeval-server DESTINATION endoeval/bin ${component})
install(TARGETS endoeval-codecs endoeval-dnn DESTINATION endoeval/lib/endoeval ${component})

# For the tests: the same module on the CUDA simulator.
if(TARGET simulated_kernels)
  endoeval_python_module(simulated_python_module ${CMAKE_CURRENT_BINARY_DIR}/simulated
    ${PROJECT_SOURCE_DIR}/tests/kernels/simulator/exports.map simulated_kernels)
endif()
