endoeval_protos(rules_sources FILES rules.proto)
endoeval_library(server_store
  SOURCES ${rules_sources} benchmarks.cc challenges.cc data_directory.cc database.cc postgres.cc
          records.cc refusals.cc schema.cc sqlite.cc submissions.cc teams.cc uploads.cc
  PUBLIC datasets
  PRIVATE PkgConfig::PQ SQLite3::SQLite3 utf8proc_static)
