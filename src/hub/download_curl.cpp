#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <exception>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "hub/download.h"

#include "diag/finding.h"
#include "diag/linked_library.h"
#include "diag/progress.h"
#include "formats/unicode.h"
#include "hub/partial_download.h"

namespace candor::hub {
namespace {

const LinkedLibrary kLinked("libcurl", LIBCURL_VERSION,
                            []() -> std::string { return curl_version_info(CURLVERSION_NOW)->version; });

using Outcome = Reply::Outcome;

constexpr long kOk = 200;
constexpr long kPartialContent = 206;
constexpr int kMostRetries = 5;
constexpr double kFirstWaitSeconds = 0.25;
constexpr double kLongestWaitSeconds = 300;
constexpr long kMostRedirects = 10;
constexpr long kConnectSeconds = 30;
constexpr long kStallSeconds = 60;

int64_t positive_number_or(std::string_view text, int64_t otherwise) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number > 0 ? number : otherwise;
}

// What the attempts at one file share.
struct Download {
  PartialDownload bytes;
  std::string version;  // the ETag of those bytes, so that a file that has changed is not joined to them
  bool has_connected = false;
};

// One attempt.
class Transfer {
 public:
  Transfer(const Request& request, const DownloadProgress& progress, Download& download)
      : request_(request), progress_(progress), download_(download), first_byte_(download.bytes.size()) {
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
    if (first_byte_ > 0) set(CURLOPT_RANGE, fmt::format("{}-", first_byte_).c_str());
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
    download_.has_connected =
        download_.has_connected || status() != 0 || result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR;
    if (!has_file()) {
      const bool answered = result == CURLE_OK || result == CURLE_HTTP_RETURNED_ERROR;
      return answered ? refusal() : Reply{Outcome::NoConnection, error};
    }
    if (header("Content-Type", -1).starts_with("text/html")) return {Outcome::WebPage};
    const int64_t received = download_.bytes.size();
    if (result != CURLE_OK || received == 0 || received < total()) {
      const std::string of_total = total() > 0 ? fmt::format(" of {}", total()) : "";
      return {Outcome::CutShort, fmt::format("the download stopped after {}{} bytes", received, of_total)};
    }
    return verify_and_keep();
  }

  // Whether the same request may fare better later. A machine with no network is told so at once.
  [[nodiscard]] bool is_worth_retrying(const Reply& reply) const {
    if (reply.outcome == Outcome::ServerError)
      return status() == 408 || status() == 416 || status() == 429 || status() >= 500;
    return reply.outcome == Outcome::CutShort ||
           (reply.outcome == Outcome::NoConnection && download_.has_connected && status() < 300);
  }

  // The seconds that the server asks for, by Retry-After or by the hub's `RateLimit: "resolvers";r=0;t=55`.
  [[nodiscard]] std::optional<double> asked_wait() const {
    const std::string_view limit = status() == 429 ? header("RateLimit", -1) : "";
    const size_t at = limit.find(";t=");
    const std::string_view seconds = at == std::string_view::npos ? header("Retry-After", -1) : limit.substr(at + 3);
    if (!seconds.starts_with('0') && positive_number_or(seconds, 0) == 0) return std::nullopt;
    return static_cast<double>(positive_number_or(seconds, 0));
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

  [[nodiscard]] bool has_file() const { return status() == kOk || status() == kPartialContent; }

  // `hop` is 0 for the first reply, and -1 for the one after all redirects.
  [[nodiscard]] std::string_view header(const char* name, int hop) const {
    curl_header* found = nullptr;
    return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, hop, &found) == CURLHE_OK ? found->value : "";
  }

  // The hub describes the file when it redirects to its storage, which may follow a redirect to a model's new name.
  [[nodiscard]] std::string_view linked_header(const char* name) const {
    for (int hop = 0; hop <= kMostRedirects; ++hop) {
      if (const std::string_view value = header(name, hop); !value.empty()) return value;
    }
    return "";
  }

  [[nodiscard]] int64_t total() const {
    const int64_t length = positive_number_or(header("Content-Length", -1), 0);
    return std::max(positive_number_or(linked_header("X-Linked-Size"), 0),
                    length > 0 && status() == kPartialContent ? first_byte_ + length : length);
  }

  Reply verify_and_keep() {
    constexpr size_t kSha256Letters = 64;
    PartialDownload& bytes = download_.bytes;
    std::string stated = folded(linked_header("X-Linked-Etag"));
    if (stated.starts_with("w/")) stated.erase(0, 2);
    std::erase(stated, '"');
    if (const std::string actual = bytes.sha256(); stated.size() == kSha256Letters && stated != actual)
      return {Outcome::Corrupt, fmt::format("the file's SHA-256 is {}, and the hub states {}", actual, stated)};
    try {
      if (request_.read) request_.read(bytes.file().flush());
    } catch (const Fault& fault) {
      const Finding& finding = fault.finding();
      if (finding.code == Code::WriteFailed) throw;
      return {Outcome::Corrupt, fmt::format("the {} bytes that the server sent can't be read{}", bytes.size(),
                                            finding.cause.empty() ? "" : ": " + finding.cause)};
    }
    bytes.file().commit();
    if (progress_) progress_(bytes.size(), bytes.size());
    return {};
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
      if (!thrown_ && has_file()) action();
    } catch (...) {
      thrown_ = std::current_exception();
    }
    return !thrown_;
  }

  // False if the bytes do not follow those that there are.
  bool save(std::string_view bytes) {
    if (!std::exchange(has_begun_, true)) {
      const std::string version = std::string(linked_header("X-Linked-Etag")) + std::string(header("ETag", -1));
      const bool follows = status() == kPartialContent && version == download_.version &&
                           header("Content-Range", -1).starts_with(fmt::format("bytes {}-", first_byte_));
      if (!follows) download_.bytes.start_again();
      if (!follows && status() == kPartialContent) return false;
      download_.version = version;
    }
    download_.bytes.append(bytes);
    return true;
  }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    bool goes_on = true;
    return self.guarded([&] { goes_on = self.save({bytes, count}); }) && goes_on ? count : 0;
  }

  static int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Transfer*>(context);
    return !self.progress_ || self.guarded([&] { self.progress_(self.download_.bytes.size(), self.total()); }) ? 0 : 1;
  }

  const Request& request_;
  const DownloadProgress& progress_;
  Download& download_;
  int64_t first_byte_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  bool has_begun_ = false;
  std::exception_ptr thrown_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

bool can_download() { return true; }

Reply download(const Request& request, const DownloadProgress& progress) {
  constexpr std::chrono::duration<double> kNap(0.05);
  Download download{PartialDownload(request.target)};
  int64_t furthest = 0;
  for (int retries = 0;; ++retries) {
    Transfer transfer(request, progress, download);
    Reply reply = transfer.run();
    // A long download over a poor line may be cut any number of times, as long as it gets further.
    const bool has_advanced = download.bytes.size() > furthest;
    furthest = std::max(furthest, download.bytes.size());
    if (has_advanced) retries = 0;
    if (!transfer.is_worth_retrying(reply) || retries == kMostRetries) return reply;
    if (reply.detail == "HTTP 416") download.bytes.start_again();
    const double wait =
        std::min(transfer.asked_wait().value_or(std::ldexp(kFirstWaitSeconds, retries)), kLongestWaitSeconds);
    for (const Stopwatch watch; watch.seconds() < wait; std::this_thread::sleep_for(kNap)) {
      if (progress) progress(download.bytes.size(), 0);  // which may end it
    }
  }
}

}  // namespace candor::hub
