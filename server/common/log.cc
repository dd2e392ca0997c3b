#include "server/common/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace endoeval {
namespace {

void WriteLogRecord(spdlog::level::level_enum level, const char* event, LogFields fields) {
  static spdlog::logger* const logger = [] {
    auto* instance =
        new spdlog::logger("endoeval", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    instance->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","pid":%P,%v})",
                          spdlog::pattern_time_type::utc);
    return instance;
  }();
  nlohmann::ordered_json record = {{"event", event}};
  for (const auto& [key, value] : fields) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      record[key] = SanitizeText(*text, /*keep_lines=*/true);
    } else {
      record[key] = std::get<int64_t>(value);
    }
  }
  const std::string json = record.dump(/*indent=*/-1, /*indent_char=*/' ', /*ensure_ascii=*/false,
                                       nlohmann::ordered_json::error_handler_t::replace);
  // The logger's pattern supplies the braces of the object.
  logger->log(level, spdlog::string_view_t(json.data() + 1, json.size() - 2));
}

}  // namespace

void LogInfo(const char* event, LogFields fields) {
  WriteLogRecord(spdlog::level::info, event, fields);
}
void LogError(const char* event, LogFields fields) {
  WriteLogRecord(spdlog::level::err, event, fields);
}

}  // namespace endoeval
