endoeval_library(server_admin
  SOURCES backup.cc challenges.cc exposure.cc garbage_collection.cc import.cc moderation.cc
          prediction_export.cc reference_change.cc rescore.cc rules.cc teams.cc tokens.cc verify.cc
  PUBLIC server_queue)
