// Fuzzes the prepared reference reader. The target can add a header with a valid index digest, so
// that the input reaches the index parser.
#include <google/protobuf/stubs/logging.h>
#include <unistd.h>

#include "base/sha256.h"
#include "datasets/prepared_file.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Protobuf logs every string that is not valid UTF-8.
  const google::protobuf::LogSilencer log_silencer;
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  if (size == 0) return 0;
  std::string file(AsText({data + 1, size - 1}));
  if ((data[0] & 1) != 0) {
    const uint64_t header_fields[] = {1, 72, file.size()};
    file = absl::StrCat(
        "endoeval-ref\r\n\x1A", std::string(1, '\0'),
        AsText({reinterpret_cast<const uint8_t*>(header_fields), sizeof header_fields}),
        Sha256::ComputeDigest(file), file);
  }
  static const std::filesystem::path path =
      std::filesystem::temp_directory_path() / absl::StrCat("fuzz-prepared-", getpid());
  if (!ReplaceFile(path, AsBytes(file)).ok()) std::abort();
  if (CheckStatus(OpenPreparedFile(path).status())) VerifyPreparedFile(path).IgnoreError();
  unlink(path.c_str());
  return 0;
}
