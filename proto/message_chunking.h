// Splits large API messages into chunks below gRPC's 4 MiB limit, and merges them again.
#pragma once

#include <google/protobuf/message.h>

#include <functional>

namespace endoeval {

using SendChunk = std::function<bool(const google::protobuf::Message&)>;

// Sends `message` as one or more chunks of the same type. Stops and returns false if `send` returns
// false. `field_name` is the repeated field to split. An element with `name` and `frames` fields,
// such as a sequence, is itself split if it is large, and continues under the same name.
bool SendInChunks(const google::protobuf::Message& message, const std::string& field_name,
                  const SendChunk& send);

// Merges `chunk` into `message`, joining the elements of `field_name` that SendInChunks() split.
void MergeChunk(const google::protobuf::Message& chunk, const std::string& field_name,
                google::protobuf::Message& message);

}  // namespace endoeval
