#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace candor::weights {

// Thrown by the readers, which know no path. what() continues a sentence that starts with the file's name.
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
// For a sound file that holds something which has no place in a WeightFile.
[[noreturn]] void throw_unsupported(std::string cause);
[[noreturn]] void throw_beyond_limit(std::string cause);

// Text from a file, made fit for a message: quoted, short and printable.
std::string shown(std::string_view text);

}  // namespace candor::weights
