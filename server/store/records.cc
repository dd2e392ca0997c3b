#include "server/store/records.h"

#include <format>

#include "base/checksum.h"

namespace endoeval {
namespace {

// A zero byte is an invalid Protobuf tag, so a parser that expects no trailer rejects the blob.
std::string FormatTrailer(std::string_view payload) {
  return std::format("{}{:016x}", '\0', ComputeXxh64(AsBytes({payload.data(), payload.size()})));
}

}  // namespace

Blob AppendChecksum(std::string payload) {
  payload += FormatTrailer(payload);
  return {std::move(payload)};
}

std::optional<std::string_view> VerifyChecksum(std::string_view blob) {
  constexpr size_t kTrailerSize = 17;
  if (blob.size() < kTrailerSize) return std::nullopt;
  const std::string_view payload = blob.substr(0, blob.size() - kTrailerSize);
  return blob.ends_with(FormatTrailer(payload)) ? std::optional(payload) : std::nullopt;
}

}  // namespace endoeval
