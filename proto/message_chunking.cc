#include "proto/message_chunking.h"

#include <memory>

namespace endoeval {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr size_t kMaxChunkSize = size_t{1} << 20;

const FieldDescriptor* FindField(const Message& message, const std::string& name) {
  return message.GetDescriptor()->FindFieldByName(name);
}

std::string GetSequenceName(const Message& sequence) {
  return sequence.GetReflection()->GetString(sequence, FindField(sequence, "name"));
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): two levels, sequences and frames.
bool SendInChunks(const Message& message, const std::string& field_name, const SendChunk& send) {
  if (message.ByteSizeLong() <= kMaxChunkSize) return send(message);
  const auto* reflection = message.GetReflection();
  const FieldDescriptor* field = FindField(message, field_name);
  const std::unique_ptr<Message> chunk(message.New());
  chunk->CopyFrom(message);
  reflection->ClearField(chunk.get(), field);
  size_t chunk_size = chunk->ByteSizeLong();
  const auto add_element = [&](const Message& element) {
    if (chunk_size + element.ByteSizeLong() > kMaxChunkSize && chunk_size > 0) {
      if (!send(*chunk)) return false;
      chunk->Clear();
      chunk_size = 0;
    }
    reflection->AddMessage(chunk.get(), field)->CopyFrom(element);
    chunk_size += element.ByteSizeLong() + 4;
    return true;
  };
  for (int i = 0; i < reflection->FieldSize(message, field); ++i) {
    const Message& element = reflection->GetRepeatedMessage(message, field, i);
    const auto add_named_element = [&](const Message& element_chunk) {
      if (!add_element(element_chunk)) return false;
      Message* added = reflection->MutableRepeatedMessage(chunk.get(), field,
                                                          reflection->FieldSize(*chunk, field) - 1);
      added->GetReflection()->SetString(added, FindField(*added, "name"), GetSequenceName(element));
      return true;
    };
    const bool is_sent = FindField(element, "frames") == nullptr
                             ? add_element(element)
                             : SendInChunks(element, "frames", add_named_element);
    if (!is_sent) return false;
  }
  return send(*chunk);
}

void MergeChunk(const Message& chunk, const std::string& field_name, Message& message) {
  const auto* reflection = message.GetReflection();
  const FieldDescriptor* field = FindField(message, field_name);
  int read_index = reflection->FieldSize(message, field);
  message.MergeFrom(chunk);
  if (field->message_type()->FindFieldByName("frames") == nullptr) return;
  int merged_count = read_index;
  for (; read_index < reflection->FieldSize(message, field); ++read_index) {
    const Message& element = reflection->GetRepeatedMessage(message, field, read_index);
    Message* previous = merged_count > 0
                            ? reflection->MutableRepeatedMessage(&message, field, merged_count - 1)
                            : nullptr;
    if (previous != nullptr && GetSequenceName(*previous) == GetSequenceName(element)) {
      previous->MergeFrom(element);
    } else {
      reflection->SwapElements(&message, field, merged_count++, read_index);
    }
  }
  while (reflection->FieldSize(message, field) > merged_count)
    reflection->RemoveLast(&message, field);
}

}  // namespace endoeval
