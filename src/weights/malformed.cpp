#include "weights/malformed.h"

#include <algorithm>

namespace candor::weights {

void throw_damaged(std::string cause) { throw Malformed("is damaged", std::move(cause), "download or copy it again"); }

void throw_cut_short(std::string cause) {
  throw Malformed(std::string(kCutShort), std::move(cause), "download or copy it again");
}

void throw_unsupported(std::string cause) {
  throw Malformed("holds data that candor cannot read", std::move(cause),
                  "load it in PyTorch, and save only the model's state_dict(), as dense float tensors");
}

void throw_beyond_limit(std::string cause) {
  Malformed malformed("is beyond what candor reads", std::move(cause),
                      "save the weights alone, uncompressed, or get a good copy");
  malformed.is_beyond_limit = true;
  throw Malformed(malformed);
}

std::string shown(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string printable(text.substr(0, kLongest));
  std::ranges::replace_if(printable, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + printable + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace candor::weights
