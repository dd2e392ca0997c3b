# What the installed core contains. It needs no library but Abseil.
endoeval_library(base_core
  SOURCES address.cc appender.cc arena.cc cgroup.cc file.cc file_region.cc parallel.cc process.cc
          random_access_file.cc statistics.cc status.cc text.cc version.cc
  PUBLIC absl_static
  PRIVATE Threads::Threads utf8cpp)
endoeval_library(base
  SOURCES command.cc directory_walk.cc file_tree.cc sha256.cc zip.cc
  PUBLIC base_core
  PRIVATE CLI11::CLI11 zip_static OpenSSL::Crypto)
# A separate target: the client is linked statically, and only the shared xxHash has CPU dispatch.
endoeval_library(checksum SOURCES checksum.cc PUBLIC base PRIVATE PkgConfig::XXHASH)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS ENDOEVAL_VERSION="${PROJECT_VERSION}")
