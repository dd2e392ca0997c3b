endoeval_protos(outcome_sources FILES outcome.proto)
endoeval_library(scoring
  SOURCES ${outcome_sources} aggregation.cc frame_batcher.cc metric_set.cc option_validation.cc
          protocols.cc scoring_session.cc scoring_state.cc
  PUBLIC metrics)
