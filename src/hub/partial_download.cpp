#include "hub/partial_download.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>

namespace candor::hub {

PartialDownload::PartialDownload(Path target) : target_(std::move(target)), hash_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  start_again();
}

void PartialDownload::start_again() {
  file_.reset();
  size_ = 0;
  if (!hash_ || EVP_DigestInit_ex(hash_.get(), EVP_sha256(), nullptr) != 1) throw std::bad_alloc();
}

void PartialDownload::append(std::string_view bytes) {
  if (!file_) {
    make_folder(target_.parent_path());
    file_.emplace(target_);
  }
  file_->write(bytes);
  EVP_DigestUpdate(hash_.get(), bytes.data(), bytes.size());
  size_ += std::ssize(bytes);
}

std::string PartialDownload::sha256() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(hash_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace candor::hub
