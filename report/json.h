// JSON output and input of protobuf messages.
#pragma once

#include <google/protobuf/message.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace endoeval {

// Prints all fields under their .proto names, with map keys sorted, so that equal messages give
// equal text.
std::string ToJson(const google::protobuf::Message& message);

// A named array of messages. Does not own the messages, which must outlive it.
struct JsonList {
  template <class Messages>
  JsonList(std::string list_key, const Messages& list_messages) : key(std::move(list_key)) {
    for (const auto& message : list_messages) messages.push_back(&message);
  }

  std::string key;
  std::vector<const google::protobuf::Message*> messages;
};

// Returns an indented object with one member per element of `lists`: {"key": [message, …], …}.
std::string FormatJsonLists(const std::vector<JsonList>& lists);

template <class Messages>
std::string FormatJsonList(const std::string& key, const Messages& messages) {
  return FormatJsonLists({JsonList(key, messages)});
}

// Parses the file or pipe at `path` into `message`. Ignores unknown fields, for compatibility with
// later versions, and rejects null values. Errors are prefixed with `path`.
absl::Status ReadJson(const std::filesystem::path& path, google::protobuf::Message& message);

}  // namespace endoeval
