#include "recipes/chat/vocabulary.h"

namespace candor::chat {

Vocabulary::Vocabulary() {
  for (const char* marker : {"<pad>", "<go>", "<eos>", "<unknown>"}) add(marker);
}

Token Vocabulary::add(const std::string& word) {
  const auto [entry, is_new] = tokens_.try_emplace(word, rows());
  if (is_new) words_.push_back(word);
  return entry->second;
}

Token Vocabulary::token_of(const std::string& word) const {
  const auto found = tokens_.find(word);
  return found == tokens_.end() ? kUnknown : found->second;
}

std::string Vocabulary::text_of(const Tokens& tokens) const {
  Words found;
  for (const Token token : tokens) found.push_back(words_.at(token));
  return join_words(found);
}

}  // namespace candor::chat
