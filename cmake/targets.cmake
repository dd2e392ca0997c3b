# The one include root: headers are named by their path in the repository.
include_directories(${PROJECT_SOURCE_DIR})

# endoeval_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]): one directory's static library.
function(endoeval_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

set(ENDOEVAL_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${ENDOEVAL_GENERATED})

# endoeval_protos(OUTPUT_VARIABLE [GRPC] FILES ...): generates C++ and lists it in the variable.
# The public API is named from proto/, and the server's own formats from the project's root.
function(endoeval_protos output_variable)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "GRPC" "" "FILES")
  file(GLOB api ${PROJECT_SOURCE_DIR}/proto/endoeval/v1/*.proto)
  foreach(file IN LISTS ARG_FILES)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    string(REGEX REPLACE "^proto/" "" name ${name})
    string(REPLACE ".proto" "" stem ${ENDOEVAL_GENERATED}/${name})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(flags --cpp_out=${ENDOEVAL_GENERATED})
    if(ARG_GRPC)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      list(APPEND flags --grpc_out=${ENDOEVAL_GENERATED} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
    endif()
    add_custom_command(OUTPUT ${outputs}
      COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto -I${PROJECT_SOURCE_DIR} ${flags} ${name}
      DEPENDS ${file} ${api})
    list(APPEND all_outputs ${outputs})
  endforeach()
  set_source_files_properties(${all_outputs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(${output_variable} ${all_outputs} PARENT_SCOPE)
endfunction()

# endoeval_program(NAME SOURCES ... LIBRARIES ...): a program that may load the image codecs and oneDNN.
function(endoeval_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES})
  add_dependencies(${name} endoeval-codecs endoeval-dnn)
  set_target_properties(${name} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN:$ORIGIN/../lib/endoeval")
endfunction()
