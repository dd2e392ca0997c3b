// The audit log of the organiser's actions.
#pragma once

#include "absl/time/time.h"
#include "server/store/sql.h"

namespace endoeval {

// Records `action` under the name of the user who runs this process.
// REQUIRES: `sql` is in the write transaction that performs the action.
void RecordAuditEvent(Sql& sql, absl::Time now, const std::string& action);

}  // namespace endoeval
