// Resumable upload and submission of prediction files.
#pragma once

#include "client/api.h"

namespace endoeval {

// Lists `predictions_path`, asks the server which files match the benchmark, hashes those, uploads
// the missing bytes and submits. After a connection failure, resumes at the server's offsets.
// REQUIRES: `file_list` is complete except for files and origin, and `request` except for upload.
absl::StatusOr<v1::SubmitResponse> UploadAndSubmit(Connection& connection,
                                                   const std::string& predictions_path,
                                                   v1::FileList file_list,
                                                   v1::SubmitRequest request);

}  // namespace endoeval
