#include "hub/hub.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <optional>
#include <ranges>
#include <vector>

#include "diag/finding.h"
#include "hub/download.h"

namespace candor::hub {
namespace {

using Outcome = Reply::Outcome;

constexpr std::string_view kPrefix = "hf:";

struct Model {
  std::string owner;
  std::string name;
  std::vector<std::string> files;  // the first that exists is used
};

[[noreturn]] void fail(const Sourced<std::string>& name, std::string cause, std::string fix) {
  throw Fault({.code = Code::DownloadFailed,
               .where = name.origin,
               .message = fmt::format("'{}' cannot be downloaded", name.value),
               .cause = std::move(cause),
               .fix = std::move(fix)});
}

// Safe both in a URL and as the name of a folder.
bool is_plain(std::string_view part) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !part.empty() && !part.starts_with('.') && std::ranges::all_of(part, is_allowed);
}

Model model_named(const Sourced<std::string>& name) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(std::string_view(name.value).substr(kPrefix.size()), '/')) {
    parts.emplace_back(part.begin(), part.end());
  }
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_plain)) {
    fail(name, "it is not of the form hf:OWNER/NAME or hf:OWNER/NAME/FILE, in letters, digits, '-', '_' and '.'",
         "write it like hf:timm/resnet18.a1_in1k");
  }
  if (parts.size() == 2) return {parts[0], parts[1], {"model.safetensors", "pytorch_model.bin"}};
  return {parts[0], parts[1], {fmt::format("{}", fmt::join(parts.begin() + 2, parts.end(), "/"))}};
}

// Where the huggingface_hub library keeps its downloads.
Path library_cache() {
  if (auto cache = environment_variable("HF_HUB_CACHE"); !cache.empty()) return cache;
  if (const auto home = environment_variable("HF_HOME"); !home.empty()) return Path(home) / "hub";
  const auto caches = environment_variable("XDG_CACHE_HOME");
  return (caches.empty() ? Path(environment_variable("HOME")) / ".cache" : Path(caches)) / "huggingface" / "hub";
}

Path own_folder(const Model& model) { return cache_folder() / "hub" / model.owner / model.name; }

std::optional<Path> cached_copy(const Model& model) {
  std::vector<Path> folders{own_folder(model)};
  const Path repository = library_cache() / fmt::format("models--{}--{}", model.owner, model.name);
  std::string commit;
  std::ifstream(repository / "refs" / "main") >> commit;
  if (is_plain(commit)) folders.push_back(repository / "snapshots" / commit);

  // Ours comes first, so that a name keeps its meaning when the library fetches a newer commit.
  std::error_code error;
  for (const Path& folder : folders) {
    for (const std::string& file : model.files) {
      if (std::filesystem::is_regular_file(folder / file, error)) return folder / file;
    }
  }
  return std::nullopt;
}

bool is_offline() {
  std::string value = environment_variable("HF_HUB_OFFLINE");
  for (char& letter : value) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string endpoint() {
  std::string url = environment_variable("HF_ENDPOINT");
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? "https://huggingface.co" : url;
}

// One pasted from a file often ends in a line break, which would end the request's headers.
std::string token() {
  std::string value = environment_variable("HF_TOKEN");
  std::erase_if(value, [](unsigned char c) { return c <= ' '; });
  return value;
}

[[noreturn]] void fail_with(const Sourced<std::string>& name, const Model& model, const Reply& reply) {
  switch (reply.outcome) {
    case Outcome::NotFound:
      fail(name, fmt::format("the hub has no {} under that name", fmt::join(model.files, " or ")),
           fmt::format("correct the name, or name the file as hf:{}/{}/FILE", model.owner, model.name));
    case Outcome::Denied:
      fail(name, fmt::format("the hub answered {}, as it does for a private, gated or unknown model", reply.detail),
           token().empty() ? "correct the name, or set HF_TOKEN"
                           : "correct the name, or check that HF_TOKEN may read it");
    case Outcome::Untrusted:
      fail(name, reply.detail, "set CURL_CA_BUNDLE to a file of the certificates that this network uses");
    case Outcome::WebPage:
      fail(name, "the server sent a web page in place of the file", "sign in to this network, or check HF_ENDPOINT");
    case Outcome::ServerError:
      fail(name, "the hub answered " + reply.detail, "try again later");
    case Outcome::CutShort:
      fail(name, reply.detail, "try again");
    default:
      fail(name, reply.detail, "check the network and HF_ENDPOINT, or name a file on this machine");
  }
}

}  // namespace

Path local_weights(const Sourced<std::string>& name, const DownloadProgress& progress) {
  if (!name.value.starts_with(kPrefix)) return name.value;
  const Model model = model_named(name);
  if (const auto copy = cached_copy(model)) return *copy;
  if (is_offline()) {
    fail(name, "HF_HUB_OFFLINE is set, and no cache holds a copy", "unset it, or name a file on this machine");
  }
  Reply reply;
  for (const std::string& file : model.files) {
    const Request request{.url = fmt::format("{}/{}/{}/resolve/main/{}", endpoint(), model.owner, model.name, file),
                          .token = token(),
                          .target = own_folder(model) / file,
                          .origin = name.origin};
    reply = download(request, progress);
    if (reply.outcome == Outcome::Saved) return request.target;
    if (reply.outcome != Outcome::NotFound) break;
  }
  fail_with(name, model, reply);
}

}  // namespace candor::hub
