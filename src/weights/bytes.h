#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "weights/malformed.h"

namespace candor::weights {

static_assert(std::endian::native == std::endian::little, "tensors and integers are copied as they are stored");

struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Reads a byte string from front to back. Throws Malformed on reading past its end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return bytes_.substr(offset_); }

  std::string_view take(uint64_t count) {
    if (count > rest().size()) {
      throw_cut_short("the record at byte " + std::to_string(offset_) + " runs past the end, at byte " +
                      std::to_string(bytes_.size()));
    }
    offset_ += count;
    return bytes_.substr(offset_ - count, count);
  }

  template <class Number>
  Number number() {
    std::array<char, sizeof(Number)> stored{};
    take(stored.size()).copy(stored.data(), stored.size());
    return std::bit_cast<Number>(stored);
  }

  std::string_view line() {
    const std::string_view text = take(rest().find('\n'));
    take(1);
    return text;
  }

 private:
  std::string_view bytes_;
  size_t offset_ = 0;
};

template <class Number>
void append_number(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Limits the memory that a file may expand to. Compression, shared references and zero strides allow any amount.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t file_bytes) : left_(kAlwaysAllowed + kLargestExpansion * file_bytes) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) {
      throw_beyond_limit("it unpacks to more than " + std::to_string(kLargestExpansion) + " times its size");
    }
    left_ -= bytes;
  }

  std::shared_ptr<char[]> allocate(uint64_t bytes) {
    spend(bytes);
    return std::make_unique_for_overwrite<char[]>(bytes);
  }

 private:
  static constexpr uint64_t kAlwaysAllowed = uint64_t{128} << 20;
  static constexpr uint64_t kLargestExpansion = 8;
  uint64_t left_;
};

}  // namespace candor::weights
