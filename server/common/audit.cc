#include "server/common/audit.h"

#include <pwd.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "server/store/teams.h"

namespace endoeval {

void RecordAuditEvent(Sql& sql, absl::Time now, const std::string& action) {
  const passwd* user = getpwuid(getuid());
  store::AddAuditEvent(sql,
                       {now, user != nullptr ? SanitizeText(user->pw_name) : absl::StrCat(getuid()),
                        SanitizeText(action)});
}

}  // namespace endoeval
