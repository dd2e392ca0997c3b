// SHA-256, which identifies uploaded files and tokens.
#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/file_region.h"

struct evp_md_ctx_st;

namespace endoeval {

// Incremental hash. An instance is not thread-safe.
class Sha256 {
 public:
  static constexpr size_t kSize = 32;

  Sha256();
  void Add(Bytes bytes);
  // Adds `field` with a length prefix, so that ("ab", "c") and ("a", "bc") differ.
  void AddField(absl::string_view field);
  // Returns the kSize raw bytes of the digest, and resets the state.
  std::string Finish();

  static std::string ComputeDigest(absl::string_view text);
  // Calls on_progress(byte_count) after each chunk of `region`.
  static absl::StatusOr<std::string> ComputeRegionDigest(
      const FileRegion& region,
      absl::FunctionRef<void(uint64_t)> on_progress = [](uint64_t /*byte_count*/) {});

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// Returns `byte_count` cryptographically secure random bytes in hexadecimal.
std::string GenerateRandomHex(int byte_count);

}  // namespace endoeval
