#include "base/version.h"

namespace endoeval {

const char* GetVersion() { return ENDOEVAL_VERSION; }

}  // namespace endoeval
