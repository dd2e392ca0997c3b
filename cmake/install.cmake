# `cmake --install`, and the .deb and tarball that CPack makes of the same files.

install(TARGETS endoeval endoeval-score endoeval-server DESTINATION bin)
install(TARGETS endoeval-codecs endoeval-dnn DESTINATION lib/endoeval)
install(DIRECTORY proto/endoeval DESTINATION include)
install(DIRECTORY deploy docs examples DESTINATION share/doc/endoeval
        PATTERN tls EXCLUDE PATTERN "*.env" EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/endoeval)

# The scoring core as a CMake package. The .deb and the tarball omit it, because it must be linked
# with the compiler and the libraries that built it.
add_library(core STATIC)
foreach(library base_core messages kernels_cpu kernels metrics scoring)
  target_sources(core PRIVATE $<TARGET_OBJECTS:${library}>)
endforeach()
set_target_properties(core PROPERTIES OUTPUT_NAME endoeval LINKER_LANGUAGE CXX)
target_compile_features(core INTERFACE cxx_std_23)
target_link_libraries(core INTERFACE
  "$<INSTALL_INTERFACE:absl::statusor;absl::strings;absl::str_format;absl::time;hwy::hwy>"
  "$<INSTALL_INTERFACE:opencv_calib3d;protobuf::libprotobuf;Threads::Threads>"
  "$<INSTALL_INTERFACE:$<$<BOOL:${ENDOEVAL_HAS_CUDA}>:CUDA::cudart_static>>")
install(TARGETS core EXPORT endoeval-targets ARCHIVE DESTINATION lib COMPONENT library
        INCLUDES DESTINATION include/endoeval/core)
target_link_options(core INTERFACE "$<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/lib/endoeval>")
install(TARGETS endoeval-dnn DESTINATION lib/endoeval COMPONENT library)
install(EXPORT endoeval-targets NAMESPACE endoeval:: DESTINATION lib/cmake/endoeval
        COMPONENT library)
install(DIRECTORY base kernels metrics scoring ${ENDOEVAL_GENERATED}/endoeval
                  ${ENDOEVAL_GENERATED}/scoring
        DESTINATION include/endoeval/core COMPONENT library FILES_MATCHING PATTERN "*.h")
include(CMakePackageConfigHelpers)
configure_file(cmake/endoeval-config.cmake.in endoeval-config.cmake @ONLY)
write_basic_package_version_file(endoeval-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/endoeval-config.cmake
              ${PROJECT_BINARY_DIR}/endoeval-config-version.cmake
        DESTINATION lib/cmake/endoeval COMPONENT library)

# Each program completes its own command line when bash asks it to.
foreach(program endoeval endoeval-score endoeval-server)
  file(CONFIGURE OUTPUT completions/${program} CONTENT "complete -o default -C @program@ @program@\n")
  install(FILES ${PROJECT_BINARY_DIR}/completions/${program}
          DESTINATION share/bash-completion/completions)
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};endoeval;Unspecified;/")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The endoeval authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Evaluation server and scorer for surgical 3D vision")
set(CPACK_PACKAGE_DESCRIPTION "Scores depth, novel views, robustness, pose and feature matches.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ffmpeg)
include(CPack)
