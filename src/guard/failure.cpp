#include "guard/failure.h"

#include <fmt/format.h>

#include <map>

#include "diag/phrases.h"
#include "guard/bounds.h"
#include "guard/settings.h"
#include "guard/symptoms.h"

namespace candor::guard {
namespace {

struct Failures {
  std::string what;  // the first line of the latest
  Diagnosis diagnosis;
  std::map<std::pair<const std::string*, int>, bool> squeeze_has_kept_first_axis;
  std::optional<Diagnosis> squeezed;
  int64_t squeezed_batch = 0;
  RecordId squeezed_at = 0;
};

constexpr RecordId kMostOperationsAfterSqueeze = 2000;

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::optional<Diagnosis> explain_by_squeeze(const Uncaught& exception, Code code) {
  const auto& failures = lasting<Failures>();
  const bool is_about_shapes = code == Code::ShapeMismatch || code == Code::BatchTooSmall;
  const bool is_recent = failures.squeezed_batch == tape().last_batch() &&
                         tape().last() - failures.squeezed_at < kMostOperationsAfterSqueeze;
  if (!failures.squeezed || !is_about_shapes || !is_recent) return std::nullopt;
  Diagnosis diagnosis = *failures.squeezed;
  diagnosis.notes.push_back({exception.site, "then fails: " + exception.summary});
  if (const Words batch = ask("batch"); !batch.empty()) diagnosis.finding.cause = batch[0];
  return diagnosis;
}

}  // namespace

void remember_failure(const std::string& what, Diagnosis diagnosis) {
  lasting<Failures>().what = first_line(what);
  lasting<Failures>().diagnosis = std::move(diagnosis);
}

void note_failed_call(const Call& call, const std::string& what) {
  const Site site = current_site();
  for (const Bound& bound : bounds_of(call)) {
    if (bound.is_silent || is_remote(bound.values) || bound.range.highest < bound.range.lowest) continue;
    if (auto diagnosis = check_bound(call.operation, bound, tape().operand(bound.values), site)) {
      remember_failure(what, std::move(*diagnosis));
      return;
    }
  }
  Symptom symptom{.subject = call.operation.name, .summary = first_line(what), .text = lower_case(what), .site = site};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (call.operation.schema->arguments()[i].is_out()) continue;
    for_each_tensor(call.arguments[i],
                    [&](const at::Tensor& input) { symptom.operands.push_back(tape().operand(input)); });
  }
  remember_failure(what, explain(symptom));
}

Diagnosis diagnose(const Uncaught& exception) {
  const auto& failures = lasting<Failures>();
  Diagnosis diagnosis = failures.diagnosis;
  if (failures.what.empty() || exception.text.find(failures.what) == std::string::npos) {
    Symptom symptom{.summary = exception.summary, .text = lower_case(exception.text), .site = exception.site};
    for (const at::Tensor& tensor : exception.tensors) {
      if (is_plain(tensor)) symptom.operands.push_back(tape().operand(tensor));
    }
    diagnosis = explain(symptom);
    explain_by_read(diagnosis, exception);
  }
  if (diagnosis.site.user.file == nullptr) diagnosis.site = exception.site;
  return explain_by_squeeze(exception, diagnosis.finding.code).value_or(diagnosis);
}

void note_squeeze(const at::Tensor& input) {
  if (input.dim() == 0) return;
  auto& failures = lasting<Failures>();
  const Site site = current_site();
  bool& has_kept_first_axis = failures.squeeze_has_kept_first_axis[{site.user.file, site.user.number}];
  has_kept_first_axis |= input.size(0) != 1;
  if (input.size(0) != 1) return;
  // Where batches always hold one sample, only the loss of several axes at once is suspect.
  const bool is_suspect = has_kept_first_axis || (std::ranges::count(input.sizes(), 1) > 1 && input.requires_grad());
  if (!is_suspect) return;
  failures.squeezed = {
      .finding = {.code = Code::AxisSqueezed,
                  .message = fmt::format("squeeze() removes the batch axis too: {} becomes {}",
                                         shape_text(input.sizes()), shape_text(input.squeeze().sizes())),
                  .fix = "name the axes to remove, as in squeeze(-1), or use flatten(1)"},
      .site = site};
  failures.squeezed_batch = tape().last_batch();
  failures.squeezed_at = tape().last();
}

}  // namespace candor::guard
