#pragma once

#include "data/dialogues/near_texts.h"
#include "data/readers/dialogues/chat_source.h"
#include "data/request.h"
#include "text/chat_format.h"

namespace candor::generate {

// What the check keeps of a usable conversation. Its text stays in the file.
struct Conversation {
  const ChatSource* source = nullptr;
  ChatPlace place;
  uint64_t digest = 0;         // of the messages as they are
  uint64_t folded_digest = 0;  // the same, ignoring case and the spaces around them
  ReplyBands bands{};
  int32_t tokens = 0;  // that the model sees
  int32_t trained_tokens = 0;
  int32_t text_bytes = 0;
  Split split = Split::Unassigned;

  [[nodiscard]] Origin origin() const { return source->origin(place); }
  // For the engine's lists of samples. It is short enough to need no memory of its own.
  [[nodiscard]] std::string content() const;
};

// A corpus that has been checked against one model's chat format, and split.
struct Conversations {
  ChatSources sources;
  std::shared_ptr<const text::ChatFormat> format;
  int64_t max_length = 0;
  std::vector<Conversation> all;
  int64_t cut = 0;     // the number of conversations that lose trained tokens to `max_length`
  std::string system;  // the system prompt, if all have the same

  // Any thread may call these two. They throw Fault: sample-changed.
  [[nodiscard]] text::Messages messages(const Conversation& conversation) const;
  // The tokens end with the last that is trained.
  [[nodiscard]] text::EncodedChat encoded(const Conversation& conversation) const;

  // Returns a digest of the conversations and their splits.
  [[nodiscard]] std::string digest() const;
};

// Reads every conversation once, and fills in `all`. It reports those at fault, and leaves out those of no use.
void audit_conversations(Conversations& conversations, const DataRequest& request);

// Holds out about `fraction` of the training conversations, unless a file is for validation. Copies and near copies
// stay in one split. Reports copies and leaks.
void split_conversations(Conversations& conversations, double fraction, const DataRequest& request);

}  // namespace candor::generate
