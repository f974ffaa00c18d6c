#include "data/dialogues/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "formats/unicode.h"

namespace candor::generate {
namespace {

using Text = std::u32string_view;

// The scripts that are written without spaces: Thai and Lao, Tibetan and Myanmar, Khmer, and Chinese and Japanese with
// their punctuation and their wide and narrow forms.
constexpr auto kUnspaced = std::to_array<std::pair<char32_t, char32_t>>({{0x0E00, 0x0EFF},
                                                                         {0x0F00, 0x109F},
                                                                         {0x1780, 0x17FF},
                                                                         {0x2E80, 0x312F},
                                                                         {0x31A0, 0xA4CF},
                                                                         {0xF900, 0xFAFF},
                                                                         {0xFF00, 0xFF9F},
                                                                         {0x20000, 0x3FFFF}});
constexpr Text kClosingMarks = U",:;.?!)،؛؟।";
constexpr Text kOpeningMarks = U"(¿¡";

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character);
    characters += size > 0 ? static_cast<char32_t>(character) : U'\ufffd';
    text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return characters;
}

std::string utf8_of(Text characters) {
  std::string text;
  for (const char32_t character : characters) append_utf8(character, text);
  return text;
}

bool is_among(char32_t character, Text set) { return set.find(character) != Text::npos; }

bool is_unspaced(char32_t character) {
  return std::ranges::any_of(kUnspaced,
                             [&](auto range) { return character >= range.first && character <= range.second; });
}

// Returns the first letter of the Unicode general category: Letter, Mark, Number, Punctuation, Symbol, Z for spaces, or
// C for the rest.
char class_of(char32_t character) { return *utf8proc_category_string(static_cast<int32_t>(character)); }

bool is_word_letter(char32_t character) { return is_among(class_of(character), U"LMN") && !is_unspaced(character); }

bool is_joiner(char32_t character) { return character == U'\u200c' || character == U'\u200d'; }

// Lower-cases the text, and unifies the quotes, dashes and spaces that keyboards and word processors write differently.
std::u32string simplified(std::string_view text) {
  std::u32string simple;
  for (const char32_t character : characters_of(normalized(text))) {
    const auto category = utf8proc_category(static_cast<int32_t>(character));
    if (is_among(character, U"‘’ʼ")) {
      simple += U'\'';
    } else if (is_among(character, U"“”„")) {
      simple += U'"';
    } else if (character == U'…') {
      simple += U"...";
    } else if (class_of(character) == 'Z' || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_PD ||
               character == U'\u200b') {
      simple += U' ';
    } else if (category != UTF8PROC_CATEGORY_CF || is_joiner(character)) {  // a soft hyphen splits no word
      simple += static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(character)));
    }
  }
  return simple;
}

template <class Predicate>
size_t run_length(Text text, const Predicate& belongs) {
  return std::ranges::find_if_not(text, belongs) - text.begin();
}

// Returns 0 unless `text` starts with a tag. "a < b and c > d" holds none.
size_t tag_length(Text text) {
  const size_t name = text.starts_with(U"</") ? 2 : 1;
  if (text.front() != U'<' || name >= text.size() || text[name] < U'a' || text[name] > U'z') return 0;
  const size_t end = text.find_first_of(U"<>", 1);
  return end != Text::npos && text[end] == U'>' ? end + 1 : 0;
}

// Returns the length of the first grapheme cluster, such as a flag, or a Thai letter with its vowel and tone.
size_t grapheme_length(Text text) {
  utf8proc_int32_t state = 0;
  size_t length = 1;
  while (length < text.size() && !utf8proc_grapheme_break_stateful(static_cast<int32_t>(text[length - 1]),
                                                                   static_cast<int32_t>(text[length]), &state))
    ++length;
  return length;
}

size_t dots_length(Text text) { return std::min(text.find_first_not_of(U'.'), text.size()); }

}  // namespace

Words split_words(std::string_view text) {
  const std::u32string simple = simplified(text);
  Words words;
  for (Text rest = simple; !rest.empty();) {
    size_t length = rest.front() == U' ' || is_joiner(rest.front()) ? 1 : tag_length(rest);
    if (length == 0) {
      length =
          std::max(dots_length(rest), run_length(rest, [](char32_t c) { return is_word_letter(c) || is_joiner(c); }));
      if (length == 0) length = grapheme_length(rest);
      words.push_back(utf8_of(rest.substr(0, length)));
    }
    rest.remove_prefix(length);
  }
  return words;
}

Words split_words_as_neuralconvo(std::string_view text) {
  std::u32string lower = characters_of(normalized(text));
  for (char32_t& letter : lower) letter += letter >= U'A' && letter <= U'Z' ? U'a' - U'A' : 0;
  const auto is_letter = [](char32_t c) { return (c >= U'a' && c <= U'z') || (c >= U'0' && c <= U'9'); };
  Words words;
  for (Text rest = lower; !rest.empty();) {
    size_t length = std::max({size_t{1}, dots_length(rest), run_length(rest, is_letter)});
    if (rest.front() == U'<' && is_among(U'>', rest)) {
      length = rest.find(U'>') + 1;
    } else if (!is_among(rest.front(), U" \t\n\v\f\r-")) {
      words.push_back(utf8_of(rest.substr(0, length)));
    }
    rest.remove_prefix(length);
  }
  return words;
}

size_t first_sentence_length(const Words& words) {
  const auto end = std::ranges::find_if(words, [](const std::string& word) { return is_among(word.front(), U".?!"); });
  return std::min<size_t>(words.size(), end - words.begin() + 1);
}

std::string join_words(std::span<const std::string> words) {
  std::u32string text;
  for (const std::string& word : words) {
    const std::u32string next = characters_of(word);
    if (next.empty()) continue;
    const auto binds = [](char32_t c, Text marks) { return c == U'\'' || is_unspaced(c) || is_among(c, marks); };
    if (!text.empty() && !binds(text.back(), kOpeningMarks) && !binds(next.front(), kClosingMarks)) text += U' ';
    text += next;
  }
  if (!text.empty()) text.front() = static_cast<char32_t>(utf8proc_totitle(static_cast<int32_t>(text.front())));
  return utf8_of(text);
}

Tokenizer::Utterance Tokenizer::read(std::string_view text) const {
  Words words = as_neuralconvo ? split_words_as_neuralconvo(text) : split_words(text);
  const int64_t total = std::ssize(words);
  words.resize(std::min<size_t>(max_length, as_neuralconvo ? first_sentence_length(words) : words.size()));
  const int64_t cut = total - std::ssize(words);
  return {std::move(words), cut};
}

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

}  // namespace candor::generate
