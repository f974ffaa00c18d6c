#pragma once

#include <functional>

#include "ops/rng.h"
#include "recipes/chat/vocabulary.h"

// Chooses replies, given a model's probabilities.
namespace candor::chat {

// Extends a fixed number of replies by a token each: row i goes on from row parents[i] of the call before, with
// tokens[i]. Returns the log-probabilities of what follows, row after row, which last until the next call.
using Advance = std::function<std::span<const float>(const std::vector<int64_t>& parents, const Tokens& tokens)>;

// A reply has from 1 to `most_tokens` words.
struct Search {
  int64_t most_tokens = 0;
  bool allows_unknown = true;
  double temperature = 0;  // 0 takes the likeliest
  int64_t top_k = INT64_MAX;
  double top_p = 1;
};

struct Reply {
  Tokens tokens;
  double log_probability = 0;  // with its <eos>
};

// One for each of `rows`, word by word.
std::vector<Reply> draw_replies(const Advance& advance, int64_t rows, const Search& search, Rng rng);

// The likeliest that a beam of `width` rows finds. They must start from one prompt.
Reply beam_reply(const Advance& advance, int64_t width, const Search& search);

// The `count` likeliest of one row, in order.
Tokens likeliest(std::span<const float> row, int64_t count);

}  // namespace candor::chat
