#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace candor::weights {

// The readers throw this, since they do not know the path. what() continues a sentence that starts with the file name.
class Malformed : public std::runtime_error {
 public:
  Malformed(const std::string& problem, std::string why, std::string remedy)
      : std::runtime_error(problem), cause(std::move(why)), fix(std::move(remedy)) {}

  std::string cause;
  std::string fix;
  bool is_beyond_limit = false;
};

inline constexpr std::string_view kCutShort = "is cut short";

[[noreturn]] void throw_damaged(std::string cause);
[[noreturn]] void throw_cut_short(std::string cause);
// Reports a valid file that holds something that a WeightFile cannot represent.
[[noreturn]] void throw_unsupported(std::string cause);
[[noreturn]] void throw_beyond_limit(std::string cause);

// Quotes text from a file for a message. It is truncated, and unprintable bytes are replaced.
std::string shown(std::string_view text);

}  // namespace candor::weights
