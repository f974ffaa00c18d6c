#include "engine/open_choices.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "engine/options.h"

namespace candor {

OpenChoices::OpenChoices(const Config& config, std::vector<OptionInfo> own)
    : config_(config), options_(std::move(own)) {
  options_.insert(options_.end(), {opt::kBatchSize, opt::kEpochs, opt::kOptimizer, opt::kLr});
  std::erase_if(options_, [&](const OptionInfo& option) {
    return config.has(option) || (option == opt::kEpochs && config.has(opt::kMaxSteps));
  });
}

void OpenChoices::report(std::string_view reason, Findings& findings) const {
  if (options_.empty()) return;
  std::string message = fmt::format("chosen {}:", reason);
  for (const OptionInfo& option : options_) message += " " + config_.as_written(option);
  findings.add({.code = Code::DefaultsChosen, .message = std::move(message)});
}

std::string training_reason(bool fine_tunes, int64_t samples, std::string_view noun) {
  return fmt::format("to {} on {}", fine_tunes ? "fine-tune" : "train from scratch", counted(samples, noun));
}

}  // namespace candor
