#include "engine/open_choices.h"

#include <fmt/format.h>

#include "diag/phrases.h"

namespace candor {

OpenChoices::OpenChoices(const Config& config, std::vector<std::string> own) : config_(config), names_(std::move(own)) {
  names_.insert(names_.end(), {"batch-size", "epochs", "optimizer", "lr"});
  std::erase_if(names_, [&](const std::string& name) {
    return config.has(name) || (name == "epochs" && config.has("max-steps"));
  });
}

void OpenChoices::report(std::string_view reason, Findings& findings) const {
  if (names_.empty()) return;
  std::string message = fmt::format("chosen {}:", reason);
  for (const std::string& name : names_) message += " " + config_.as_typed(name);
  findings.add({.code = Code::DefaultsChosen, .message = std::move(message)});
}

std::string training_reason(bool fine_tunes, int64_t samples, std::string_view noun) {
  return fmt::format("to {} on {}", fine_tunes ? "fine-tune" : "train from scratch", counted(samples, noun));
}

}  // namespace candor
