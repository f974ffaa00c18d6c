#include "hub/settings.h"

#include <algorithm>
#include <fstream>
#include <regex>

#include "formats/unicode.h"

namespace candor::hub {
namespace {

// As Python's expanduser() and expandvars(): a batch script or a Dockerfile may leave them unexpanded.
Path expanded(std::string text) {
  static const std::regex variable(R"(\$(\w{1,255}|\{\w{1,255}\}))");
  if (text == "~" || text.starts_with("~/")) text.replace(0, 1, environment_variable("HOME"));
  std::string path;
  for (std::smatch found; std::regex_search(text, found, variable); text = found.suffix().str()) {
    std::string name = found[1];
    std::erase_if(name, [](char letter) { return letter == '{' || letter == '}'; });
    const std::string value = environment_variable(name.c_str());
    path += found.prefix().str() + (value.empty() ? found.str() : value);
  }
  return path + text;
}

std::string first_set(std::initializer_list<const char*> names, const std::string& otherwise = "") {
  for (const char* name : names) {
    if (std::string value = environment_variable(name); !value.empty()) return value;
  }
  return otherwise;
}

bool is_true(const std::string& value) {
  const std::string word = folded(value);
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

Path home() { return expanded(first_set({"HF_HOME"}, first_set({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface")); }

}  // namespace

Path library_cache() { return expanded(first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home() / "hub")); }

bool is_offline() { return is_true(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})); }

std::string endpoint() {
  std::string url = environment_variable("HF_ENDPOINT");
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? "https://huggingface.co" : url;
}

std::string token() {
  if (is_true(environment_variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  std::string value = first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (value.empty()) std::ifstream(expanded(first_set({"HF_TOKEN_PATH"}, home() / "token"))) >> value;
  // One pasted from a file often ends in a line break, which would end the request's headers.
  std::erase_if(value, [](unsigned char c) { return c <= ' '; });
  return value;
}

}  // namespace candor::hub
