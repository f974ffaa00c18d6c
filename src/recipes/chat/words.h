#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// From UTF-8 text to tokens, and back.
namespace candor::chat {

using Words = std::vector<std::string>;

// Lower case. A token is a word, a mark, or one character of a script that is written without spaces.
// Dashes and tags such as <u> are dropped, so no token can be mistaken for a marker.
Words split_words(std::string_view text);

// By neuralconvo's rules, which know only ASCII.
Words split_words_as_neuralconvo(std::string_view text);
// How many of those it keeps: up to the first end mark.
size_t first_sentence_length(const Words& words);

std::string join_words(std::span<const std::string> words);

}  // namespace candor::chat
