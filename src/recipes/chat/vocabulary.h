#pragma once

#include <cstdint>
#include <unordered_map>

#include "recipes/chat/words.h"

namespace candor::chat {

using Token = int64_t;
using Tokens = std::vector<Token>;

constexpr Token kPadding = 0;
constexpr Token kGo = 1;
constexpr Token kEnd = 2;
constexpr Token kUnknown = 3;
constexpr Token kFirstWord = 4;

class Vocabulary {
 public:
  // The padding and the three markers.
  Vocabulary();

  // The word's token, which is new if it had none.
  Token add(const std::string& word);
  // kUnknown if it has none.
  [[nodiscard]] Token token_of(const std::string& word) const;
  [[nodiscard]] const Words& words() const { return words_; }
  // The rows of an embedding.
  [[nodiscard]] int64_t rows() const { return std::ssize(words_); }
  // As --vocab-size counts: with the markers, and without the padding.
  [[nodiscard]] int64_t size() const { return rows() - 1; }

  [[nodiscard]] std::string text_of(const Tokens& tokens) const;

 private:
  Words words_;
  std::unordered_map<std::string, Token> tokens_;
};

}  // namespace candor::chat
