#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>
#include <memory>
#include <optional>

#include "hub/download.h"

#include "diag/linked_library.h"

namespace candor::hub {
namespace {

const LinkedLibrary kLinked("libcurl", LIBCURL_VERSION,
                            []() -> std::string { return curl_version_info(CURLVERSION_NOW)->version; });

using Outcome = Reply::Outcome;

constexpr long kOk = 200;
constexpr long kMostRedirects = 10;
constexpr long kConnectSeconds = 30;
constexpr long kStallSeconds = 60;

int64_t positive_number_or(std::string_view text, int64_t otherwise) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number > 0 ? number : otherwise;
}

class Transfer {
 public:
  Transfer(const Request& request, const DownloadProgress& progress) : request_(request), progress_(progress) {
    if (!curl_) throw std::bad_alloc();
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "candor");
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https:") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, kMostRedirects);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, positive_number_or(environment_variable("HF_HUB_DOWNLOAD_TIMEOUT"), kStallSeconds));
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
    set(CURLOPT_XFERINFODATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    // The curl program reads these, but its library does not. The later one wins.
    for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const std::string bundle = environment_variable(name); !bundle.empty()) set(CURLOPT_CAINFO, bundle.c_str());
    }
  }

  Reply run() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    const std::string error = error_[0] != '\0' ? error_.data() : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
      return {Outcome::Untrusted, error};
    }
    if (status() != kOk) {
      const bool answered = result == CURLE_OK || result == CURLE_HTTP_RETURNED_ERROR;
      return answered ? refusal() : Reply{Outcome::NoConnection, error};
    }
    if (header("Content-Type", -1).starts_with("text/html")) return {Outcome::WebPage};
    if (result != CURLE_OK || received_ == 0 || received_ < total()) {
      const std::string of_total = total() > 0 ? fmt::format(" of {}", total()) : "";
      return {Outcome::CutShort, fmt::format("the download stopped after {}{} bytes", received_, of_total)};
    }
    file_->commit();
    if (progress_) progress_(received_, received_);
    return {};
  }

 private:
  template <class Setting>
  void set(CURLoption option, Setting setting) {
    curl_easy_setopt(curl_.get(), option, setting);
  }

  [[nodiscard]] long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  // `hop` is 0 for the first reply, and -1 for the one after all redirects.
  [[nodiscard]] std::string_view header(const char* name, int hop) const {
    curl_header* found = nullptr;
    return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, hop, &found) == CURLHE_OK ? found->value : "";
  }

  // The hub states the size when it redirects, which covers a storage server that does not.
  [[nodiscard]] int64_t total() const {
    return std::max(positive_number_or(header("X-Linked-Size", 0), 0),
                    positive_number_or(header("Content-Length", -1), 0));
  }

  [[nodiscard]] Reply refusal() const {
    const std::string detail = fmt::format("HTTP {}", status());
    if (status() == 404) return {Outcome::NotFound, detail};
    if (status() == 401 || status() == 403) return {Outcome::Denied, detail};
    return {Outcome::ServerError, detail};
  }

  // An exception must not pass through libcurl.
  template <class Action>
  bool guarded(const Action& action) noexcept {
    try {
      if (!thrown_ && status() == kOk) action();
    } catch (...) {
      thrown_ = std::current_exception();
    }
    return !thrown_;
  }

  void save(std::string_view bytes) {
    if (!file_) {
      make_folder(request_.target.parent_path());
      file_.emplace(request_.target);
    }
    file_->write(bytes);
    received_ += std::ssize(bytes);
  }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    return self.guarded([&] { self.save({bytes, count}); }) ? count : 0;
  }

  static int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Transfer*>(context);
    return !self.progress_ || self.guarded([&] { self.progress_(self.received_, self.total()); }) ? 0 : 1;
  }

  const Request& request_;
  const DownloadProgress& progress_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::optional<AtomicFile> file_;
  int64_t received_ = 0;
  std::exception_ptr thrown_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

bool can_download() { return true; }

Reply download(const Request& request, const DownloadProgress& progress) { return Transfer(request, progress).run(); }

}  // namespace candor::hub
