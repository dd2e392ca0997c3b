#include "base/zip.h"

#include <minizip/unzip.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"

namespace endoeval {
namespace {

// The stream behind minizip's I/O callbacks, so that an archive can be a region of another file.
struct ZipStream {
  const RegionReader& reader;
  uint64_t position = 0;
  std::vector<uint8_t> buffer = {};  // minizip reads one byte at a time.
  uint64_t buffer_offset = 0;

  bool Read(std::span<uint8_t> output) {
    if (output.size() > reader.size() - std::min(position, reader.size())) return false;
    if (position < buffer_offset || position + output.size() > buffer_offset + buffer.size()) {
      buffer_offset = position;
      buffer.resize(std::min(reader.size() - position, std::max<size_t>(output.size(), 4096)));
      if (!reader.Read(position, buffer).ok()) {
        buffer.clear();
        return false;
      }
    }
    std::ranges::copy(Bytes(buffer).subspan(position - buffer_offset, output.size()),
                      output.begin());
    position += output.size();
    return true;
  }
};

using ZipHandle = std::unique_ptr<void, int (*)(unzFile)>;

ZipHandle OpenZip(ZipStream& stream) {
  zlib_filefunc64_def functions{};
  functions.opaque = &stream;
  functions.zopen64_file = [](void* self, const void*, int) { return self; };
  functions.zclose_file = functions.zerror_file = [](void*, void*) { return 0; };
  functions.ztell64_file = [](void* self, void*) -> ZPOS64_T {
    return static_cast<ZipStream*>(self)->position;
  };
  functions.zseek64_file = [](void* self, void*, ZPOS64_T offset, int origin) {
    ZipStream& zip_stream = *static_cast<ZipStream*>(self);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += zip_stream.position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += zip_stream.reader.size();
    zip_stream.position = offset;
    return offset <= zip_stream.reader.size() ? 0L : -1L;
  };
  functions.zread_file = [](void* self, void*, void* output, uLong size) -> uLong {
    return static_cast<ZipStream*>(self)->Read({static_cast<uint8_t*>(output), size}) ? size : 0;
  };
  return {unzOpen2_64("", &functions), unzClose};
}

absl::Status MakeCorruptZipError() {
  return MakeInputError("truncated, corrupt or not a zip archive");
}

template <class T>
T LoadLittleEndian(Bytes bytes, size_t offset) {
  T value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// Debian's minizip 1.1 reads a zip64 directory, but does not decode its entries' extra field. That
// holds, in order, a 64-bit value for each of `fields` that is 0xFFFFFFFF (APPNOTE 4.5.3).
absl::Status ApplyZip64Field(Bytes extra_field, std::initializer_list<uint64_t*> fields) {
  constexpr uint16_t kZip64FieldId = 1;
  Bytes values;
  while (extra_field.size() >= 4 && values.empty()) {
    const size_t size =
        std::min<size_t>(LoadLittleEndian<uint16_t>(extra_field, 2), extra_field.size() - 4);
    if (LoadLittleEndian<uint16_t>(extra_field, 0) == kZip64FieldId)
      values = extra_field.subspan(4, size);
    extra_field = extra_field.subspan(4 + size);
  }
  for (uint64_t* field : fields) {
    if (*field != 0xFFFFFFFF) continue;
    if (values.size() < sizeof *field) return MakeCorruptZipError();
    *field = LoadLittleEndian<uint64_t>(values, 0);
    values = values.subspan(sizeof *field);
  }
  return absl::OkStatus();
}

// Sets member.size and member.compressed_data from the directory entry at `entry_offset`.
absl::Status LocateMemberData(const RegionReader& reader, uint64_t entry_offset, Bytes extra_field,
                              ZipMember& member) {
  uint8_t entry[46], local_header[30];
  if (!reader.Read(entry_offset, entry).ok() || !absl::StartsWith(AsText(entry), "PK\1\2"))
    return MakeCorruptZipError();
  uint64_t compressed_size = LoadLittleEndian<uint32_t>(entry, 20);
  uint64_t offset = LoadLittleEndian<uint32_t>(entry, 42);
  member.size = LoadLittleEndian<uint32_t>(entry, 24);
  RETURN_IF_ERROR(ApplyZip64Field(extra_field, {&member.size, &compressed_size, &offset}));
  if (!reader.Read(offset, local_header).ok() || !absl::StartsWith(AsText(local_header), "PK\3\4"))
    return MakeCorruptZipError();
  offset += sizeof local_header + LoadLittleEndian<uint16_t>(local_header, 26) +
            LoadLittleEndian<uint16_t>(local_header, 28);
  // The maximum compression ratio of deflate is 1032.
  if (offset > reader.size() || compressed_size > reader.size() - offset ||
      member.size > compressed_size * (member.is_deflated ? 1032 : 1)) {
    return MakeCorruptZipError();
  }
  member.compressed_data.offset += offset;
  member.compressed_data.size = compressed_size;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<ZipMember>> ListZip(const FileRegion& archive, size_t max_member_count) {
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(archive));
  ZipStream stream{reader};
  const ZipHandle zip = OpenZip(stream);
  unz_global_info64 directory{};
  if (!zip || unzGetGlobalInfo64(zip.get(), &directory) != UNZ_OK) return MakeCorruptZipError();
  if (directory.number_entry > max_member_count) {
    return MakeInputError("member count ", directory.number_entry, " exceeds the maximum of ",
                          max_member_count);
  }
  std::vector<ZipMember> members;
  std::vector<uint8_t> extra_field(UINT16_MAX);
  for (uint64_t i = 0; i < directory.number_entry; ++i) {
    unz_file_info64 info{};
    char name[1024];
    if ((i == 0 ? unzGoToFirstFile(zip.get()) : unzGoToNextFile(zip.get())) != UNZ_OK ||
        unzGetCurrentFileInfo64(zip.get(), &info, name, sizeof name, extra_field.data(),
                                extra_field.size(), nullptr, 0) != UNZ_OK ||
        info.size_filename >= sizeof name) {
      return MakeCorruptZipError();
    }
    ZipMember member{name, 0, static_cast<uint32_t>(info.crc),
                     info.compression_method == Z_DEFLATED, archive};
    // Windows PowerShell writes backslashes.
    std::ranges::replace(member.name, '\\', '/');
    if (member.name.ends_with('/')) continue;
    if (S_ISLNK(info.external_fa >> 16))
      return MakeInputError("member ", member.name,
                            " is a symbolic link; archive the target files instead");
    if ((info.flag & 1) != 0)
      return MakeInputError("encrypted archive; create it without a password");
    if (!member.is_deflated && info.compression_method != 0) {
      return MakeInputError("unsupported compression method ", info.compression_method,
                            "; use deflate");
    }
    RETURN_IF_ERROR(LocateMemberData(reader, unzGetOffset64(zip.get()),
                                     Bytes(extra_field).first(info.size_file_extra), member));
    members.push_back(std::move(member));
  }
  return members;
}

absl::Status ExtractZipMember(const ZipMember& member, const File& file, uint64_t offset) {
  constexpr uint64_t kBufferSize = 256 << 10;
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(member.compressed_data));
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return MakeInternalError("zlib is out of memory");
  const absl::Cleanup end_stream = [&] { inflateEnd(&stream); };
  std::vector<uint8_t> input, output;
  uLong crc = 0;
  for (uint64_t written_size = 0; written_size < member.size; written_size += output.size()) {
    output.resize(std::min(kBufferSize, member.size - written_size));
    if (!member.is_deflated) RETURN_IF_ERROR(reader.Read(written_size, output));
    stream.next_out = output.data();
    stream.avail_out = member.is_deflated ? output.size() : 0;
    while (stream.avail_out > 0) {
      if (stream.avail_in == 0) {
        input.resize(std::min(kBufferSize, reader.size() - stream.total_in));
        RETURN_IF_ERROR(reader.Read(stream.total_in, input));
        stream.next_in = input.data();
        stream.avail_in = input.size();
      }
      const int result = inflate(&stream, Z_NO_FLUSH);
      if (result != Z_OK && (result != Z_STREAM_END || stream.avail_out > 0))
        return MakeInputError("corrupt file: decompression failed");
    }
    crc = crc32_z(crc, output.data(), output.size());
    RETURN_IF_ERROR(file.Write(offset + written_size, output));
  }
  return crc == member.crc ? absl::OkStatus() : MakeInputError("corrupt file: checksum mismatch");
}

}  // namespace endoeval
