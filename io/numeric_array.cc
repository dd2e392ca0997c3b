#include "io/numeric_array.h"

#include <algorithm>
#include <cstring>

#include "io/npy_header.h"
#include "io/zip_reader.h"

namespace endoeval {
namespace {

constexpr size_t kMaxValueCount = 16 * kMaxTableRows;

absl::Status MakeShapeError(const std::vector<uint64_t>& shape) {
  return MakeInputError("expected at most ", kMaxTableRows, " rows of at most ", kMaxTableColumns,
                        " numbers (", kMaxValueCount, " in total), got shape ", FormatShape(shape));
}

// Converts `index` from C order to Fortran order.
size_t ToFortranIndex(size_t index, const std::vector<uint64_t>& shape) {
  size_t fortran_index = 0;
  for (auto length = shape.rbegin(); length != shape.rend(); index /= *length++)
    fortran_index = fortran_index * *length + index % *length;
  return fortran_index;
}

absl::StatusOr<NumericArray> ReadArray(
    absl::FunctionRef<absl::Status(std::span<uint8_t>)> read_bytes, uint64_t file_size) {
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(read_bytes, file_size));
  const size_t element_size = GetElementSize(header.element_type),
               element_count = header.data_size / element_size;
  if (element_count > kMaxValueCount) return MakeShapeError(header.shape);
  NumericArray array{header.shape, std::vector<double>(element_count)};
  if (element_count == 0) return array;
  auto* bytes = reinterpret_cast<uint8_t*>(array.values.data());
  RETURN_IF_ERROR(read_bytes({bytes, header.data_size}));
  for (size_t i = 0; header.is_big_endian && i < header.data_size; i += element_size)
    std::reverse(bytes + i, bytes + i + element_size);
  if (header.element_type != ElementType::kFloat64) {
    thread_local Arena arena;
    const Arena::Scope scope(arena);
    auto* stored =
        std::memcpy(arena.AllocateArray<uint8_t>(header.data_size), bytes, header.data_size);
    ASSIGN_OR_RETURN(
        const ImageView<float> floats,
        ConvertToDepth({stored, header.element_type, {static_cast<int>(element_count), 1}}, 1,
                       arena));
    std::copy_n(floats.data, element_count, array.values.begin());
  }
  if (header.is_fortran_order) {
    const std::vector<double> stored = array.values;
    for (size_t i = 0; i < element_count; ++i)
      array.values[i] = stored[ToFortranIndex(i, header.shape)];
  }
  return array;
}

}  // namespace

absl::StatusOr<NumericArray> ParseNpyArray(Bytes file) {
  Bytes remaining = file;
  const auto read_bytes = [&](std::span<uint8_t> output) {
    if (remaining.size() < output.size())
      return MakeInputError("truncated file: incomplete header");
    std::ranges::copy(remaining.first(output.size()), output.begin());
    remaining = remaining.subspan(output.size());
    return absl::OkStatus();
  };
  return ReadArray(read_bytes, file.size());
}

absl::StatusOr<NumericArray> ReadNpzArray(const ZipMember& member) {
  ASSIGN_OR_RETURN(const auto reader, ZipMemberReader::Open(member));
  return ReadArray([&](std::span<uint8_t> output) { return reader->Read(output); }, member.size);
}

absl::StatusOr<Table> ConvertToTable(NumericArray array) {
  Table table;
  if (array.values.empty()) return table;
  std::vector<uint64_t> shape = array.shape;
  if (shape == std::vector<uint64_t>{1, 2, 2}) shape = {1, 4};
  for (auto axis = shape.begin(); axis != shape.end() && shape.size() > 2;)
    axis = *axis == 1 ? shape.erase(axis) : axis + 1;
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  if (shape.size() == 3 &&
      ((shape[1] == 2 && shape[2] == 2) || ((shape[1] == 3 || shape[1] == 4) && shape[2] == 4)))
    shape = {shape[0], shape[1] * shape[2]};
  if (shape.size() != 2 || shape[0] > kMaxTableRows || shape[1] > kMaxTableColumns)
    return MakeShapeError(array.shape);
  table.column_count = shape[1];
  table.values = std::move(array.values);
  return table;
}

absl::StatusOr<Table> ParseTableFile(const FileRegion& region, Bytes file,
                                     const std::string& content_keys, bool is_reference) {
  NumericArray array;
  if (IsNpy(file)) {
    ASSIGN_OR_RETURN(array, ParseNpyArray(file));
  } else if (IsNpz(file)) {
    ASSIGN_OR_RETURN(const NpzArrays arrays, ListNpzArrays(region));
    ASSIGN_OR_RETURN(const ZipMember member, SelectNpzArray(arrays, content_keys, is_reference));
    ASSIGN_OR_RETURN(array, ReadNpzArray(member));
  } else {
    return ParseTable(AsText(file));
  }
  return ConvertToTable(std::move(array));
}

}  // namespace endoeval
