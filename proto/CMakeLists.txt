# Two targets, so that offline scoring links no gRPC.
endoeval_protos(message_sources
  FILES endoeval/v1/result.proto endoeval/v1/challenge.proto endoeval/v1/upload.proto
        endoeval/v1/comparison.proto)
endoeval_library(messages SOURCES ${message_sources} details.cc message_chunking.cc
  PUBLIC base protobuf::libprotobuf)
target_include_directories(messages SYSTEM PUBLIC ${ENDOEVAL_GENERATED})
endoeval_library(chunk_encoding SOURCES chunk_encoding.cc PUBLIC messages PRIVATE :libzstd.a)
target_compile_options(chunk_encoding PRIVATE -O3)  # Vectorises the byte shuffle.

endoeval_protos(service_sources GRPC FILES endoeval/v1/service.proto)
endoeval_library(service SOURCES ${service_sources} PUBLIC messages grpc_static)
