endoeval_library(server_submission
  SOURCES submission_catalog.cc submission_handler.cc team_accounts.cc upload_receiver.cc
  PUBLIC server_queue)
