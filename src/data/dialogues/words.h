#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// Word-level tokenization of UTF-8 text, and the vocabulary that numbers the words.
namespace candor::generate {

using Words = std::vector<std::string>;

// Splits text into lower-case tokens. A token is a word, a punctuation mark, or one character of a script that is
// written without spaces. Dashes and tags such as <u> are dropped, so no token can be mistaken for a special token.
Words split_words(std::string_view text);

// Splits text by neuralconvo's rules, which know only ASCII.
Words split_words_as_neuralconvo(std::string_view text);
// Returns the number of words up to and including the first end mark. neuralconvo keeps only those.
size_t first_sentence_length(const Words& words);

// Detokenizes: restores the usual spacing around punctuation, and capitalises the first letter.
std::string join_words(std::span<const std::string> words);

constexpr int64_t kMostLength = 4096;

// Splits an utterance into words, and truncates it.
struct Tokenizer {
  int64_t max_length = 25;
  bool as_neuralconvo = false;  // uses its rules, and keeps only the first sentence

  struct Utterance {
    Words kept;
    int64_t cut = 0;  // the number of tokens that were dropped
  };
  [[nodiscard]] Utterance read(std::string_view text) const;
  // neuralconvo counts a reply's <go> and <eos> towards the limit.
  [[nodiscard]] int64_t reply_length() const { return as_neuralconvo && max_length > 2 ? max_length - 2 : max_length; }
};

using Token = int64_t;
using Tokens = std::vector<Token>;

constexpr Token kPadding = 0;
constexpr Token kGo = 1;
constexpr Token kEnd = 2;
constexpr Token kUnknown = 3;
constexpr Token kFirstWord = 4;

// Maps words to token ids, and back.
class Vocabulary {
 public:
  // It starts with the four special tokens above.
  Vocabulary();

  // Returns the word's token, and adds the word if it is new.
  Token add(const std::string& word);
  // Returns kUnknown for a word that it lacks.
  [[nodiscard]] Token token_of(const std::string& word) const;
  [[nodiscard]] const Words& words() const { return words_; }
  // Returns the number of rows of an embedding table.
  [[nodiscard]] int64_t rows() const { return std::ssize(words_); }
  // Returns the size as --vocab-size counts it, with every special token but the padding.
  [[nodiscard]] int64_t size() const { return rows() - 1; }

  [[nodiscard]] std::string text_of(const Tokens& tokens) const;

 private:
  Words words_;
  std::unordered_map<std::string, Token> tokens_;
};

}  // namespace candor::generate
