// `names[labels[i]]` and `if is_bad.any(): raise` fail in Python, just after a value was read from a tensor.
#include <fmt/format.h>

#include "guard/failure.h"
#include "rules/indices.h"

namespace candor::guard {
namespace {

constexpr int kMostLinesFromTestToRaise = 8;

struct Read {
  Operand operand;
  int64_t value = 0;
  Site site;
};

struct Reads {
  Read integer, truth;
};

const Line& innermost_line(const Site& site) { return site.library.file != nullptr ? site.library : site.user; }

bool is_just_before(const Read& read, const Site& failure, int most_lines) {
  const Line& from = innermost_line(read.site);
  const Line& to = innermost_line(failure);
  return from.file != nullptr && from.file == to.file && from.number <= to.number &&
         to.number - from.number <= most_lines;
}

// The elements that decided an any() or an all(), if their mask is still there.
Blame blame_for_test(const Read& test) {
  const Record* reduction = tape().find(test.operand.writer);
  const bool is_decided_by_few = reduction != nullptr && reduction->is({test.value != 0 ? "any" : "all"});
  const at::Tensor mask = is_decided_by_few ? reduction->inputs[0].revive() : at::Tensor();
  if (!mask.defined()) return blame(test.operand);
  return blame(reduction->inputs[0], rules::spread_of(test.value != 0 ? mask : mask.logical_not()));
}

}  // namespace

void note_read(const at::Tensor& tensor, const c10::IValue& value) {
  if (value.isInt()) lasting<Reads>().integer = {tape().operand(tensor), value.toInt(), current_site()};
  if (value.isBool()) lasting<Reads>().truth = {tape().operand(tensor), value.toBool(), current_site()};
}

void explain_by_read(Diagnosis& diagnosis, const Uncaught& exception) {
  if (!diagnosis.blame.empty()) return;
  const auto& [integer, truth] = lasting<Reads>();
  const std::string& summary = exception.summary;
  const bool is_named = summary.find(fmt::format("index {} ", integer.value)) != std::string::npos;
  const bool is_index = summary.starts_with("IndexError") && (is_named || summary.ends_with("index out of range"));
  if (is_index && is_just_before(integer, exception.site, 0)) {
    diagnosis.finding.code = Code::IndexOutOfRange;
    diagnosis.blame = blame(integer.operand);
    if (is_named) return;
    diagnosis.finding.related.push_back({.note = fmt::format("this line last read {} from a tensor", integer.value)});
  } else if (diagnosis.finding.code == Code::ProgramFailed &&
             is_just_before(truth, exception.site, kMostLinesFromTestToRaise)) {
    if (summary.starts_with("AssertionError") || summary.starts_with("ValueError"))
      diagnosis.blame = blame_for_test(truth);
  }
}

}  // namespace candor::guard
