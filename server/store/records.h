// Conversions between rows and records, shared by all tables.
#pragma once

#include <google/protobuf/message_lite.h>

#include <optional>

#include "absl/time/time.h"
#include "server/store/sql.h"

namespace endoeval {

// Every stored message ends with a checksum.
Blob AppendChecksum(std::string payload);
// Returns the payload, or nullopt if `blob` is damaged.
std::optional<std::string_view> VerifyChecksum(std::string_view blob);

inline Blob SerializeMessage(const google::protobuf::MessageLite& message) {
  return AppendChecksum(message.SerializeAsString());
}

// Returns nullopt if `field` is damaged.
template <class Message>
std::optional<Message> ParseMessage(const Field& field) {
  const std::optional<std::string_view> payload = VerifyChecksum(field.text);
  Message message;
  if (!payload || !message.ParseFromArray(payload->data(), static_cast<int>(payload->size())))
    return std::nullopt;
  return message;
}

// Parses the first field of the first row. Returns nullopt if it is absent or damaged.
template <class Message>
std::optional<Message> ParseFirstMessage(const std::vector<Row>& rows) {
  return rows.empty() ? std::nullopt : ParseMessage<Message>(rows[0][0]);
}

inline int64_t ToMicroseconds(absl::Time time) { return absl::ToUnixMicros(time); }
inline absl::Time ParseTimeField(const Field& field) { return absl::FromUnixMicros(field.number); }

template <class Record>
std::vector<Record> ConvertRows(const std::vector<Row>& rows, Record (*convert)(const Row&)) {
  std::vector<Record> records;
  records.reserve(rows.size());
  for (const Row& row : rows) records.push_back(convert(row));
  return records;
}

template <class Record>
std::optional<Record> ConvertFirstRow(const std::vector<Row>& rows, Record (*convert)(const Row&)) {
  return rows.empty() ? std::nullopt : std::optional(convert(rows[0]));
}

}  // namespace endoeval
