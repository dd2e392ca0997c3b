#pragma once

namespace endoeval {

// Returns the project version from CMakeLists.txt.
const char* GetVersion();

}  // namespace endoeval
