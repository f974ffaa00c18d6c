#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/files.h"

struct evp_md_ctx_st;

namespace candor::hub {

// The bytes of a download so far, over all its attempts, and their SHA-256. Its functions throw Fault: write-failed.
class PartialDownload {
 public:
  explicit PartialDownload(Path target);

  void append(std::string_view bytes);
  void start_again();

  [[nodiscard]] int64_t size() const { return size_; }
  // In hexadecimal. Nothing more may be appended after it.
  std::string sha256();
  // Only once there are bytes.
  AtomicFile& file() { return file_.value(); }

 private:
  Path target_;
  std::optional<AtomicFile> file_;
  int64_t size_ = 0;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
};

}  // namespace candor::hub
