#include "base/sha256.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <stdexcept>

#include "absl/strings/escaping.h"

namespace endoeval {
namespace {

void CheckOpenSslResult(int result) {
  if (result != 1) throw std::runtime_error("OpenSSL failed");
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  CheckOpenSslResult(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr));
}

void Sha256::Add(Bytes bytes) {
  CheckOpenSslResult(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

void Sha256::AddField(absl::string_view field) {
  Add(AsBytes(absl::StrCat(field.size(), ":")));
  Add(AsBytes(field));
}

std::string Sha256::Finish() {
  std::string digest(kSize, '\0');
  CheckOpenSslResult(
      EVP_DigestFinal_ex(context_.get(), reinterpret_cast<uint8_t*>(digest.data()), nullptr));
  CheckOpenSslResult(EVP_DigestInit_ex(context_.get(), nullptr, nullptr));
  return digest;
}

std::string Sha256::ComputeDigest(absl::string_view text) {
  Sha256 hash;
  hash.Add(AsBytes(text));
  return hash.Finish();
}

absl::StatusOr<std::string> Sha256::ComputeRegionDigest(
    const FileRegion& region, absl::FunctionRef<void(uint64_t)> on_progress) {
  constexpr uint64_t kChunkSize = uint64_t{16} << 20;
  thread_local Arena arena;
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region));
  Sha256 hash;
  for (uint64_t offset = 0; offset < region.size; offset += kChunkSize) {
    const Arena::Scope scope(arena);
    ASSIGN_OR_RETURN(const Bytes bytes,
                     reader.View(offset, std::min(kChunkSize, region.size - offset), arena));
    hash.Add(bytes);
    on_progress(bytes.size());
  }
  return hash.Finish();
}

std::string GenerateRandomHex(int byte_count) {
  std::string random_bytes(byte_count, '\0');
  CheckOpenSslResult(RAND_bytes(reinterpret_cast<uint8_t*>(random_bytes.data()), byte_count));
  return absl::BytesToHexString(random_bytes);
}

}  // namespace endoeval
