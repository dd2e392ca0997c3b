#include "io/inflate.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace endoeval {

Inflater::Inflater(Wrapper wrapper, Input input)
    : state_(std::make_unique_for_overwrite<inflate_state>()), input_(std::move(input)) {
  isal_inflate_init(state_.get());
  state_->crc_flag = wrapper == Wrapper::kZlib ? ISAL_ZLIB : ISAL_DEFLATE;
}

Inflater::~Inflater() = default;

absl::StatusOr<size_t> Inflater::ReadSome(std::span<uint8_t> output) {
  inflate_state& state = *state_;
  const auto size = static_cast<uint32_t>(std::min<size_t>(output.size(), size_t{1} << 30));
  state.next_out = output.data();
  state.avail_out = size;
  while (true) {
    const int result = isal_inflate(&state);
    if (result == ISAL_INCORRECT_CHECKSUM) return MakeInputError("corrupt file: checksum mismatch");
    if (result != ISAL_DECOMP_OK) return MakeInputError("corrupt file: decompression failed");
    if (state.avail_out == 0 || state.block_state == ISAL_BLOCK_FINISH) break;
    if (state.avail_in > 0) continue;
    ASSIGN_OR_RETURN(const Bytes next_input, input_());
    if (next_input.empty()) return MakeInputError("truncated file: incomplete compressed stream");
    state.next_in = const_cast<uint8_t*>(next_input.data());
    state.avail_in = next_input.size();
  }
  return size - state.avail_out;
}

absl::Status Inflater::Read(std::span<uint8_t> output) {
  while (!output.empty()) {
    ASSIGN_OR_RETURN(const size_t byte_count, ReadSome(output));
    if (byte_count == 0) return MakeInputError("corrupt file: less data than the header specifies");
    output = output.subspan(byte_count);
  }
  return absl::OkStatus();
}

absl::Status Inflater::Finish() {
  uint8_t excess[1];
  ASSIGN_OR_RETURN(const size_t byte_count, ReadSome(excess));
  if (byte_count > 0) return MakeInputError("corrupt file: more data than the header specifies");
  return absl::OkStatus();
}

std::string Deflate(Bytes bytes) {
  std::string compressed(bytes.size() + bytes.size() / 100 + 1024, '\0');
  std::vector<uint8_t> scratch(ISAL_DEF_LVL1_DEFAULT);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->level_buf = scratch.data();
  stream->level_buf_size = scratch.size();
  stream->gzip_flag = IGZIP_ZLIB;
  stream->next_in = const_cast<uint8_t*>(bytes.data());
  stream->avail_in = bytes.size();
  stream->next_out = reinterpret_cast<uint8_t*>(compressed.data());
  stream->avail_out = compressed.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK)
    throw std::runtime_error("compression failed");
  compressed.resize(stream->total_out);
  return compressed;
}

uint32_t ComputeCrc32(Bytes bytes, uint32_t crc) {
  return crc32_gzip_refl(crc, bytes.data(), bytes.size());
}

}  // namespace endoeval
