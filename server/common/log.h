// The server's log: one JSON object per line, on stderr. Tokens must never be logged.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <variant>

namespace endoeval {

using LogFields = std::initializer_list<std::pair<const char*, std::variant<int64_t, std::string>>>;

void LogInfo(const char* event, LogFields fields = {});
void LogError(const char* event, LogFields fields = {});

}  // namespace endoeval
