endoeval_library(server_common
  SOURCES access.cc admission.cc audit.cc challenge_context.cc event_count.cc log.cc
          reference_loader.cc refusal.cc
  PUBLIC PkgConfig::PROMETHEUS server_store
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
