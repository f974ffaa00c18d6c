// Explains Python errors that follow a read from a tensor, as in `names[labels[i]]` or `if is_bad.any(): raise`.
#include <fmt/format.h>

#include "guard/exceptions.h"
#include "rules/indices.h"

namespace candor::guard {
namespace {

constexpr int kMaxLinesFromTestToRaise = 8;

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

}  // namespace

void note_read(const at::Tensor& tensor, const c10::IValue& value) {
  if (value.isInt()) state.errors.last_integer = {tape().operand(tensor), value.toInt(), current_site()};
  if (value.isBool()) state.errors.last_bool = {tape().operand(tensor), value.toBool(), current_site()};
}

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

}  // namespace candor::guard
