// Fuzzes the text and NumPy table parsers: trajectories, matches and K.txt.
#include "io/matches.h"
#include "io/trajectory.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  const FileRegion region = MakeInputRegion({data, size});
  CheckStatus(ReadTrajectory(region, {static_cast<PoseConvention>(size % 3)}).status());
  CheckStatus(ReadMatches(region).status());
  const absl::StatusOr<Table> table = ParseTable(AsText({data, size}));
  if (!CheckStatus(table.status())) return 0;
  if (table->row_count() * table->column_count != table->values.size()) std::abort();
  CheckStatus(ConvertToIntrinsics(*table).status());
  return 0;
}
