#pragma once

#include <array>
#include <functional>

#include "text/messages.h"

// Finds conversations that differ in a few words, by MinHash over the shingles of their replies.
namespace candor::generate {

// Near copies probably share one of these. They are all 0 if the replies are so short that they could agree by chance.
using ReplyBands = std::array<uint32_t, 4>;
ReplyBands reply_bands(const text::Messages& messages);

// Returns groups of indices whose prompts and whose replies have four fifths of their shingles in common. A group of
// more than eight follows a template, and is left out. `read` gives the conversation of an index.
std::vector<std::vector<size_t>> near_text_groups(const std::vector<ReplyBands>& bands,
                                                  const std::function<text::Messages(size_t)>& read);

}  // namespace candor::generate
