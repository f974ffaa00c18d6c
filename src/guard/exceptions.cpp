#include "guard/exceptions.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "guard/bounds.h"

namespace candor::guard {
namespace {

constexpr RecordId kMaxOperationsAfterSqueeze = 2000;
constexpr int kMaxLinesFromTestToRaise = 8;

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::optional<Diagnosis> explain_by_squeeze(const UncaughtException& exception, Code code) {
  const bool is_about_shapes = code == Code::ShapeMismatch || code == Code::BatchTooSmall;
  const bool is_recent = state.errors.squeezed_batch == tape().last_batch() &&
                         tape().last() - state.errors.squeezed_at < kMaxOperationsAfterSqueeze;
  if (!state.errors.squeezed || !is_about_shapes || !is_recent) return std::nullopt;
  Diagnosis diagnosis = *state.errors.squeezed;
  diagnosis.notes.push_back({exception.site, "then fails: " + exception.summary});
  diagnosis.finding.cause = ask_python("single_sample_batch");
  return diagnosis;
}

const Line& innermost_line(const CallSite& site) { return site.library.file != nullptr ? site.library : site.user; }

bool is_just_before(const ItemRead& read, const CallSite& failure, int most_lines) {
  const Line& from = innermost_line(read.site);
  const Line& to = innermost_line(failure);
  return from.file != nullptr && from.file == to.file && from.number <= to.number &&
         to.number - from.number <= most_lines;
}

// Traces the elements that decided an any() or an all(), if their mask has not been freed.
SampleTraces trace_condition(const ItemRead& test) {
  const Record* reduction = tape().find(test.operand.writer);
  const bool is_decided_by_few = reduction != nullptr && reduction->is({test.value != 0 ? "any" : "all"});
  const at::Tensor mask = is_decided_by_few ? reduction->inputs[0].live_tensor() : at::Tensor();
  if (!mask.defined()) return trace_samples(test.operand);
  return trace_samples(reduction->inputs[0], rules::spread_of(test.value != 0 ? mask : mask.logical_not()));
}

// Adds the sample whose value Python read just before it failed, as in `names[labels[i]]` or `if is_bad.any(): raise`.
void explain_by_read(Diagnosis& diagnosis, const UncaughtException& exception) {
  if (!diagnosis.traces.empty()) return;
  const ItemRead& integer = state.errors.last_integer;
  const std::string& summary = exception.summary;
  const bool is_named = summary.find(fmt::format("index {} ", integer.value)) != std::string::npos;
  const bool is_index = summary.starts_with("IndexError") && (is_named || summary.ends_with("index out of range"));
  if (is_index && is_just_before(integer, exception.site, 0)) {
    diagnosis.finding.code = Code::IndexOutOfRange;
    diagnosis.traces = trace_samples(integer.operand);
    if (is_named) return;
    diagnosis.finding.related.push_back({.note = fmt::format("this line last read {} from a tensor", integer.value)});
  } else if (diagnosis.finding.code == Code::ProgramFailed &&
             is_just_before(state.errors.last_bool, exception.site, kMaxLinesFromTestToRaise)) {
    if (summary.starts_with("AssertionError") || summary.starts_with("ValueError"))
      diagnosis.traces = trace_condition(state.errors.last_bool);
  }
}

}  // namespace

void remember_failure(const std::string& what, Diagnosis diagnosis) {
  state.errors.what = first_line(what);
  state.errors.diagnosis = std::move(diagnosis);
}

void note_failed_call(const Call& call, const std::string& what) {
  const CallSite site = current_site();
  for (const Bound& bound : bounds_of(call)) {
    if (bound.is_silent || is_on_gpu(bound.values) || bound.range.highest < bound.range.lowest) continue;
    if (auto diagnosis = check_bound(call.operation, bound, tape().operand(bound.values), site)) {
      remember_failure(what, std::move(*diagnosis));
      return;
    }
  }
  ErrorInfo error{.op_name = call.operation.name, .summary = first_line(what), .text = lower_case(what), .site = site};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (call.operation.schema->arguments()[i].is_out()) continue;
    for_each_tensor(call.arguments[i],
                    [&](const at::Tensor& input) { error.operands.push_back(tape().operand(input)); });
  }
  remember_failure(what, explain(error));
}

Diagnosis diagnose(const UncaughtException& exception) {
  Diagnosis diagnosis = state.errors.diagnosis;
  if (state.errors.what.empty() || exception.text.find(state.errors.what) == std::string::npos) {
    ErrorInfo error{.summary = exception.summary, .text = lower_case(exception.text), .site = exception.site};
    for (const at::Tensor& tensor : exception.tensors) {
      if (is_plain(tensor)) error.operands.push_back(tape().operand(tensor));
    }
    diagnosis = explain(error);
    explain_by_read(diagnosis, exception);
  }
  if (diagnosis.site.user.file == nullptr) diagnosis.site = exception.site;
  return explain_by_squeeze(exception, diagnosis.finding.code).value_or(diagnosis);
}

void note_squeeze(const at::Tensor& input) {
  if (input.dim() == 0) return;
  const CallSite site = current_site();
  bool& has_kept_first_axis = state.errors.squeeze_has_kept_first_axis[{site.user.file, site.user.number}];
  has_kept_first_axis |= input.size(0) != 1;
  if (input.size(0) != 1) return;
  // If every batch has one sample, only a squeeze of several dimensions at once is suspect.
  const bool is_suspect = has_kept_first_axis || (std::ranges::count(input.sizes(), 1) > 1 && input.requires_grad());
  if (!is_suspect) return;
  state.errors.squeezed = {
      .finding = {.code = Code::AxisSqueezed,
                  .message = fmt::format("squeeze() removes the batch axis too: {} becomes {}",
                                         shape_text(input.sizes()), shape_text(input.squeeze().sizes())),
                  .fix = "name the axes to remove, as in squeeze(-1), or use flatten(1)"},
      .site = site};
  state.errors.squeezed_batch = tape().last_batch();
  state.errors.squeezed_at = tape().last();
}

void note_read(const at::Tensor& tensor, const c10::IValue& value) {
  if (value.isInt()) state.errors.last_integer = {tape().operand(tensor), value.toInt(), current_site()};
  if (value.isBool()) state.errors.last_bool = {tape().operand(tensor), value.toBool(), current_site()};
}

}  // namespace candor::guard
