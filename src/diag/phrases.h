#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Formatters for the parts of a message. Each comment shows examples of the output.
namespace candor {

// "1 clip", "3 clips", "2 classes".
std::string counted(int64_t count, std::string_view noun);
// "412 MB", "1.3 GB", in powers of 1000.
std::string bytes_text(int64_t bytes);
// "0.42 s", "3 min 20 s", "2 h 5 min".
std::string duration_text(double seconds);
// "8x3x16x112x112".
std::string shape_text(std::span<const int64_t> shape);
// "'a', 'b' and 3 more".
std::string quoted_list(std::span<const std::string> names, size_t most = 5);
// Returns the candidate nearest to `typed` by edit distance, ignoring ASCII case, or nullopt if none is close.
std::optional<std::string> closest(std::string_view typed, std::span<const std::string> candidates);

}  // namespace candor
