#include "io/zip_reader.h"

#include <algorithm>

namespace endoeval {

absl::StatusOr<std::unique_ptr<ZipMemberReader>> ZipMemberReader::Open(const ZipMember& member) {
  ASSIGN_OR_RETURN(RegionReader compressed_reader, RegionReader::Open(member.compressed_data));
  return std::unique_ptr<ZipMemberReader>(
      new ZipMemberReader(std::move(compressed_reader), member));
}

ZipMemberReader::ZipMemberReader(RegionReader compressed_reader, const ZipMember& member)
    : compressed_reader_(std::move(compressed_reader)),
      remaining_size_(member.size),
      expected_crc_(member.crc) {
  if (!member.is_deflated) return;
  inflater_.emplace(Inflater::Wrapper::kNone, [this]() -> absl::StatusOr<Bytes> {
    buffer_.resize(std::min<uint64_t>(size_t{128} << 10, compressed_reader_.size() - position_));
    RETURN_IF_ERROR(compressed_reader_.Read(position_, buffer_));
    position_ += buffer_.size();
    return Bytes(buffer_);
  });
}

absl::Status ZipMemberReader::Read(std::span<uint8_t> output) {
  if (output.size() > remaining_size_)
    return MakeInputError("truncated file: less data than the header specifies");
  if (inflater_) {
    RETURN_IF_ERROR(inflater_->Read(output));
  } else {
    RETURN_IF_ERROR(compressed_reader_.Read(position_, output));
    position_ += output.size();
  }
  crc_ = ComputeCrc32(output, crc_);
  remaining_size_ -= output.size();
  if (remaining_size_ == 0 && crc_ != expected_crc_)
    return MakeInputError("corrupt file: checksum mismatch");
  return absl::OkStatus();
}

}  // namespace endoeval
