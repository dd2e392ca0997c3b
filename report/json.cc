#include "report/json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/text.h"

namespace endoeval {
namespace {

namespace protobuf = google::protobuf;
using Json = nlohmann::ordered_json;

// Iterative, because the input determines the nesting depth.
bool ContainsNull(const nlohmann::json& root) {
  std::vector<const nlohmann::json*> pending = {&root};
  while (!pending.empty()) {
    const nlohmann::json& value = *pending.back();
    pending.pop_back();
    if (value.is_null()) return true;
    if (!value.is_structured()) continue;
    for (const nlohmann::json& child : value) pending.push_back(&child);
  }
  return false;
}

absl::Status MakeParseError(const std::string& detail) {
  return MakeInputError("invalid JSON: expected the output of --json: ",
                        SanitizeText(detail.substr(0, 200), /*keep_lines=*/true));
}

absl::Status ParseMessage(absl::string_view text, protobuf::Message& message) {
  if (absl::StripAsciiWhitespace(text).empty()) return MakeParseError("the file is empty");
  if (text.find('\0') != absl::string_view::npos)
    return MakeInputError("the file is UTF-16 or binary; save it as UTF-8");
  try {
    // Protobuf's parser would read null as 0, which is a perfect score for an error metric.
    if (ContainsNull(nlohmann::json::parse(text.begin(), text.end())))
      return MakeInputError("unexpected null value; the output of --json contains none");
  } catch (const nlohmann::json::exception& error) {
    return MakeParseError(std::strchr(error.what(), ']') + 2);  // After "[json.exception.ID] ".
  }
  protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status =
      protobuf::util::JsonStringToMessage({text.data(), text.size()}, &message, options);
  return status.ok() ? absl::OkStatus() : MakeParseError(status.message().ToString());
}

}  // namespace

std::string ToJson(const protobuf::Message& message) {
  // The printer follows the wire order, and only deterministic serialization sorts map keys.
  std::string wire;
  {
    protobuf::io::StringOutputStream stream(&wire);
    protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&coded);
  }
  static auto* const resolver = protobuf::util::NewTypeResolverForDescriptorPool(
      "type.googleapis.com", protobuf::DescriptorPool::generated_pool());
  protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = protobuf::util::BinaryToJsonString(
      resolver, "type.googleapis.com/" + message.GetTypeName(), wire, &json, options);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return json;
}

std::string FormatJsonLists(const std::vector<JsonList>& lists) {
  Json object = Json::object();
  for (const JsonList& list : lists) {
    Json& array = object[list.key] = Json::array();
    for (const protobuf::Message* message : list.messages) {
      const std::string text = ToJson(*message);
      // Protobuf's printer passes overlong UTF-8 sequences through, and parse() rejects them.
      array.push_back(Json::parse(IsUtf8(text) ? text : SanitizeText(text, /*keep_lines=*/true)));
    }
  }
  // ensure_ascii escapes the C1 and bidirectional control characters, which affect a terminal.
  return object.dump(/*indent=*/1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) +
         "\n";
}

absl::Status ReadJson(const std::filesystem::path& path, protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string contents, ReadFileOrPipe(path, uint64_t{1} << 30));
  return AnnotateStatus(path, ParseMessage(absl::StripPrefix(contents, "\xEF\xBB\xBF"), message));
}

}  // namespace endoeval
