endoeval_library(client SOURCES api.cc compression_policy.cc connection.cc upload.cc
  PUBLIC chunk_encoding report service)

add_executable(endoeval
  browse_commands.cc compare_command.cc main.cc result_sources.cc status_commands.cc
  submit_commands.cc table_command.cc)
target_link_libraries(endoeval PRIVATE client)
if(NOT ENDOEVAL_SANITIZE)
  # The linker warns of getaddrinfo and dlopen; names are resolved by c-ares, which needs neither.
  target_link_options(endoeval PRIVATE -static LINKER:--no-warnings)
endif()
