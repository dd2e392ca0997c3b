// Reads small NumPy arrays completely, as double. Error messages omit the file name.
#pragma once

#include "io/npz_keys.h"
#include "io/table.h"

namespace endoeval {

struct NumericArray {
  std::vector<uint64_t> shape;
  std::vector<double> values;  // In C order.
};

inline bool IsNpy(Bytes file) { return AsText(file).substr(0, 6) == "\x93NUMPY"; }
inline bool IsNpz(Bytes file) { return AsText(file).substr(0, 4) == "PK\3\4"; }

absl::StatusOr<NumericArray> ParseNpyArray(Bytes file);
absl::StatusOr<NumericArray> ReadNpzArray(const ZipMember& member);

// Drops axes of length 1 until two remain. A row may be a 2x2, 3x4 or 4x4 matrix.
absl::StatusOr<Table> ConvertToTable(NumericArray array);

// Parses `file`, the contents of `region`: delimited text, an .npy file, or the array of an .npz
// file that SelectNpzArray() returns.
absl::StatusOr<Table> ParseTableFile(const FileRegion& region, Bytes file,
                                     const std::string& content_keys, bool is_reference);

}  // namespace endoeval
