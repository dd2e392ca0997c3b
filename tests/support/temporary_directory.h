// A temporary directory, and assertions on statuses.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <stdexcept>

#include "base/file_region.h"
#include "base/sha256.h"

#define ASSERT_OK(expression) \
  ASSERT_EQ(absl::Status(::endoeval::GetStatus(expression)), absl::OkStatus())

namespace endoeval::testing {

class TemporaryDirectory {
 public:
  TemporaryDirectory() { std::filesystem::create_directories(root_); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(root_); }

  std::filesystem::path operator/(const std::string& name) const { return root_ / name; }

  FileRegion Write(const std::string& name, const std::string& bytes) const {
    if (!ReplaceFile(root_ / name, AsBytes(bytes)).ok())
      throw std::runtime_error("cannot write " + name);
    return {name, root_ / name, 0, bytes.size()};
  }

 private:
  std::filesystem::path root_ =
      std::filesystem::temp_directory_path() / ("endoeval-test-" + GenerateRandomHex(8));
};

// Succeeds if the status of `result` maps to `expected_code` and its message contains
// `expected_substring`.
template <class Result>
::testing::AssertionResult HasError(const Result& result, const std::string& expected_substring,
                                    ExitCode expected_code = kExitInputError) {
  const absl::Status status = GetStatus(result);
  if (GetExitCode(status) == expected_code &&
      status.message().find(expected_substring) != absl::string_view::npos)
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "expected exit code " << expected_code << " and '"
                                       << expected_substring << "', got " << status;
}

}  // namespace endoeval::testing
