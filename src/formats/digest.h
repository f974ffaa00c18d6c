#pragma once

#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace candor {

// A streaming 128-bit XXH3 hash. It detects accidental changes, and is not cryptographic.
class Digest {
 public:
  Digest();
  Digest& add(std::string_view bytes);
  [[nodiscard]] std::string hex() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace candor
