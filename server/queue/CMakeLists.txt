endoeval_library(server_queue
  SOURCES job_queue.cc stored_job.cc supervisor.cc upload_watcher.cc worker.cc
  PUBLIC chunk_encoding server_common)
