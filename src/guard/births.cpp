#include "guard/births.h"

#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/stack.h>

#include <cmath>
#include <map>
#include <unordered_set>

#include "guard/arithmetic.h"
#include "guard/deferred.h"
#include "guard/graph.h"
#include "guard/settings.h"
#include "rules/scan.h"

namespace candor::guard {
namespace {

constexpr size_t kMostRecordsSearched = 2000;

struct Birth {
  Diagnosis diagnosis;
  bool is_deliberate = false;  // written as a constant, as masks are
  bool has_reached_loss = false;
  bool has_met_weights = false;
  bool is_from_loss_scaling = false;
};

struct Flawed {
  std::shared_ptr<Birth> birth;
  Flaw flaw = Flaw::None;

  // Which of an operation's inputs best explains its output.
  [[nodiscard]] int weight() const { return !birth ? 0 : flaw == Flaw::NaN ? 3 : birth->is_deliberate ? 1 : 2; }
};

// A term of the loss that the program has read, perhaps so as to leave it out.
struct ReadTerm {
  std::shared_ptr<Birth> birth;
  Site site;
};

struct Taints {
  ReadTerm read_term;
  std::unordered_map<const c10::StorageImpl*, std::pair<WeakStorage, Flawed>> of_storage;
  size_t next_purge = 16;
  bool are_weights_lost = false;  // a reported flaw is in the weights, and all later ones follow from it
  bool is_any_reported = false;
  bool has_backward_overflowed = false;
};

std::atomic<bool> has_taints = false;

Flawed taint_of(const c10::StorageImpl* storage) {
  const auto& taints = lasting<Taints>().of_storage;
  const auto found = taints.find(storage);
  return found == taints.end() ? Flawed() : found->second.second;
}

void purge_taints() {
  auto& taints = lasting<Taints>();
  std::erase_if(taints.of_storage, [](const auto& entry) { return entry.second.first.expired(); });
  taints.next_purge = 2 * taints.of_storage.size() + 16;
  has_taints = !taints.of_storage.empty();
}

void taint(const Operand& operand, const Flawed& flawed) {
  auto& taints = lasting<Taints>();
  if (taints.of_storage.size() >= taints.next_purge) purge_taints();
  taints.of_storage.insert_or_assign(operand.key(), std::pair(operand.storage, flawed));
  has_taints = true;
}

bool writes_constant(const Record& record) { return record.scalar && !std::isfinite(*record.scalar); }

// Mixed precision multiplies the loss by a power of two, and skips the step if that overflows.
bool scales_loss(const Record& record) {
  if (!record.is({"mul"}) || record.inputs.size() != 2 || record.outputs[0].numel() != 1) return false;
  const at::Tensor factor = record.inputs[1].requires_grad ? at::Tensor() : record.inputs[1].revive();
  int exponent = 0;
  return factor.defined() && std::frexp(factor.item<double>(), &exponent) == 0.5;
}

Flawed constant_birth(const Site& site, Flaw flaw) {
  const Finding finding{.code = Code::NonFinite,
                        .message = flaw == Flaw::NaN ? "a constant NaN is put in" : "a constant Inf is put in",
                        .fix = "use a finite number, or keep these elements out of the loss"};
  return {std::make_shared<Birth>(Birth{{.finding = finding, .site = site}, true}), flaw};
}

// Looks back through outputs that were too large to scan, or on a GPU, as far as their memory or a witness is left.
class Search {
 public:
  Flawed in_output(const Record& record, size_t output, Flaw flaw, Flaw flaw_before) {
    // What was copied may be gone, as it often is after a move to a device, but it had the same flaw.
    const bool is_copy =
        record.is({"copy"}) && record.inputs.size() == 2 && record.inputs[0].type == record.inputs[1].type;
    const Flawed source = is_copy ? in_operand(record.inputs[1], record.site, flaw) : in_inputs(record, flaw_before);
    if (is_copy && source.birth && source.birth->diagnosis.blame.empty() && !source.birth->is_deliberate)
      source.birth->diagnosis.blame = made_by(record, output, flaw).blame;
    const bool is_new = !source.birth || (flaw == Flaw::NaN && source.weight() == 1);
    if (source.birth && source.birth->diagnosis.site.user.file == nullptr) source.birth->diagnosis.site = record.site;
    if (!is_new) return {source.birth, flaw};
    if (writes_constant(record) && flaw == (std::isnan(*record.scalar) ? Flaw::NaN : Flaw::Inf)) {
      return constant_birth(record.site, flaw);
    }
    lasting<Taints>().has_backward_overflowed |= record.id == 0;
    Diagnosis diagnosis = record.id == 0 ? made_by_gradient(record, flaw) : made_by(record, output, flaw);
    if (source.birth) diagnosis.notes.push_back({source.birth->diagnosis.site, "puts in the Inf"});
    if (is_incomplete_)
      diagnosis.finding.related.push_back({.note = "it may have begun earlier, in an output that was not scanned"});
    return {
        std::make_shared<Birth>(Birth{.diagnosis = std::move(diagnosis), .is_from_loss_scaling = scales_loss(record)}),
        flaw};
  }

  Flawed in_operand(const Operand& operand, const Site& site, std::optional<Flaw> flaw = std::nullopt) {
    if (!at::isFloatingType(operand.type)) return {};
    const Record* writer = tape().find(operand.writer);
    const bool is_current = tape().writer_of(operand.key()) == operand.writer;
    if (const at::Tensor values = !flaw && is_current ? operand.revive() : at::Tensor(); values.defined()) {
      flaw = flaw_in(values);
    }
    if (!flaw && writer != nullptr && writer->witness.defined()) flaw = flaw_in(writer->witness);
    if (flaw == Flaw::None) return {};
    if (const Flawed known = taint_of(operand.key()); known.birth) return {known.birth, flaw.value_or(known.flaw)};
    const bool is_unseen = writer != nullptr && !writer->is_scanned && !writer->inputs.empty() &&
                           (writer->is_in_graph() || !operand.requires_grad);
    if (is_unseen) return in_unscanned(*writer, operand, flaw);
    if (!flaw) return {};
    if (writer == nullptr && !operand.requires_grad && running_node()) {
      is_incomplete_ = true;  // a gradient that was too large to scan
      return {};
    }
    const bool is_data = writer != nullptr && writer->batch != 0;
    const bool is_constant = !is_data && !operand.requires_grad && operand.numel() == 1;
    const Flawed found = is_constant ? constant_birth(site, *flaw)
                                     : Flawed{std::make_shared<Birth>(Birth{brought_in(operand, *flaw, site)}), *flaw};
    if (!is_constant && is_current) taint(operand, found);
    return found;
  }

 private:
  Flawed in_unscanned(const Record& writer, const Operand& operand, std::optional<Flaw> flaw) {
    if (searched_.size() >= kMostRecordsSearched || !searched_.insert(writer.id).second) return {};
    if (flaw) {
      const auto output = std::ranges::find(writer.outputs, operand.key(), &Operand::key);
      Flawed found = Search().in_output(writer, output - writer.outputs.begin(), *flaw, Flaw::None);
      taint(operand, found);
      return found;
    }
    if (writes_constant(writer)) return constant_birth(writer.site, std::isnan(*writer.scalar) ? Flaw::NaN : Flaw::Inf);
    is_incomplete_ = true;
    return in_inputs(writer, Flaw::None);
  }

  Flawed in_inputs(const Record& record, Flaw flaw_before) {
    Flawed best;
    for (size_t i = record.operation->overwrites ? 1 : 0; i < record.inputs.size() && best.weight() < 3; ++i) {
      const bool is_changed = i == 0 && record.operation->is_in_place && record.is_scanned;
      const Flawed found =
          in_operand(record.inputs[i], record.site, is_changed ? std::optional(flaw_before) : std::nullopt);
      if (found.weight() > best.weight()) best = found;
    }
    return best;
  }

  std::unordered_set<RecordId> searched_;
  bool is_incomplete_ = false;
};

// A sample's flaw may have been made when the program prepared its whole data set.
Diagnosis with_earlier_birth(Diagnosis diagnosis) {
  if (diagnosis.finding.code != Code::SampleNonFinite) return diagnosis;
  const Words held = ask("data_set_storages");
  for (const auto& [storage, entry] : lasting<Taints>().of_storage) {
    const Birth& earlier = *entry.second.birth;
    if (earlier.is_deliberate || std::ranges::find(held, address_text(storage)) == held.end()) continue;
    Diagnosis found = earlier.diagnosis;
    found.blame = diagnosis.blame;
    return found;
  }
  return diagnosis;
}

void report_birth(const Birth& birth, const Site& site, const std::string& note) {
  if (lasting<Taints>().are_weights_lost) return;
  lasting<Taints>().is_any_reported = true;
  Diagnosis diagnosis = with_earlier_birth(birth.diagnosis);
  if (diagnosis.site.user.file == nullptr) diagnosis.site = site;
  diagnosis.notes.push_back({site, note});
  warn(diagnosis);
}

// By the witnesses of the records after `start`.
std::shared_ptr<Birth> birth_in_backward(RecordId start, RecordId end) {
  for (RecordId id = start + 1; id <= end; ++id) {
    const Record* record = tape().find(id);
    if (record == nullptr || !record->witness.defined() || record->has_grad_mode) continue;
    if (const Flaw flaw = flaw_in(record->witness); flaw != Flaw::None)
      return std::make_shared<Birth>(Birth{made_by_gradient(*record, flaw)});
  }
  return nullptr;
}

// What is known of one update when it is made. On a device, its gradients are judged once they have gone.
struct Update {
  std::vector<Operand> parameters;
  std::vector<at::Tensor> gradients;  // one for each; on a device, only its largest element
  Site site;
  RecordId backward_start = 0;
  RecordId backward_end = 0;
  bool follows_from_loss = false;
};

std::shared_ptr<Birth> birth_of_gradients(const Update& update) {
  const c10::StorageImpl* flawed = nullptr;
  for (size_t i = 0; i < update.gradients.size(); ++i) {
    const at::Tensor& gradient = update.gradients[i];
    if (!gradient.defined() || rules::all_finite(gradient)) continue;
    if (auto birth = taint_of(gradient.storage().unsafeGetStorageImpl()).birth) return birth;
    flawed = update.parameters[i].key();
  }
  if (auto birth = birth_in_backward(update.backward_start, update.backward_end)) return birth;
  const Finding finding{.code = Code::NonFinite,
                        .message = "a gradient is not finite, and the guard did not see where that began",
                        .fix = "run with --verify; if no kernel is wrong, try torch.autograd.detect_anomaly()"};
  return std::make_shared<Birth>(Birth{{.finding = finding, .site = update.site, .parameter = flawed}});
}

void report_lost_weights(const Update& update) {
  if (lasting<Taints>().are_weights_lost) return;
  const auto birth = birth_of_gradients(update);
  if (!update.follows_from_loss) report_birth(*birth, update.site, "applies it to the weights");
  lasting<Taints>().are_weights_lost = true;
  for (const Operand& parameter : update.parameters) taint(parameter, {birth, Flaw::NaN});
}

// Replaces the gradients on devices by their largest elements, and gives for each device whether one is not finite.
std::vector<at::Tensor> reduce_remote(std::vector<at::Tensor>& gradients) {
  std::map<std::pair<c10::DeviceIndex, at::ScalarType>, std::vector<size_t>> groups;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined() && is_remote(gradients[i]))
      groups[{gradients[i].device().index(), gradients[i].scalar_type()}].push_back(i);
  }
  std::vector<at::Tensor> flags;
  for (const auto& [kind, places] : groups) {
    std::vector<at::Tensor> own;
    for (const size_t i : places) own.push_back(gradients[i]);
    const std::vector<at::Tensor> largest = at::_foreach_norm(own, INFINITY);
    for (size_t k = 0; const size_t i : places) {
      if (!is_tainted(gradients[i])) gradients[i] = largest[k];
      ++k;
    }
    flags.push_back(at::stack(largest).isfinite().all().logical_not());
  }
  return flags;
}

}  // namespace

Flaw flaw_in(const at::Tensor& tensor) {
  if (rules::all_finite(tensor)) return Flaw::None;
  return tensor.isnan().any().item<bool>() ? Flaw::NaN : Flaw::Inf;
}

bool is_anything_tainted() { return has_taints; }

bool is_tainted(const at::Tensor& tensor) {
  return has_taints && lasting<Taints>().of_storage.contains(tensor.storage().unsafeGetStorageImpl());
}

bool is_tainted_by_accident(const at::Tensor& tensor) {
  return has_taints && taint_of(tensor.storage().unsafeGetStorageImpl()).weight() > 1;
}

void note_flaw(const Record& record, size_t output, Flaw flaw, Flaw flaw_before) {
  if (lasting<Taints>().are_weights_lost && !record.outputs.empty()) {
    // Any flaw will do: it only explains a crash that may follow.
    for (const Operand& input : record.inputs) {
      if (const Flawed known = taint_of(input.key()); known.birth)
        return taint(record.outputs[output], {known.birth, flaw});
    }
  }
  const Flawed found = record.batch != 0 ? Search().in_operand(result_of(record, output), record.site, flaw)
                                         : Search().in_output(record, output, flaw, flaw_before);
  found.birth->has_reached_loss |= record.operation->is_loss && record.outputs[output].numel() == 1;
  const bool has_weights = record.site.module != 0 && std::ranges::any_of(record.inputs, &Operand::requires_grad);
  found.birth->has_met_weights |= has_weights && flaw == Flaw::NaN && !record.has_grad_mode;
  taint(record.outputs[output], found);
  if (!record.operation->mentions("batch_norm")) return;
  // It writes its running statistics, though its schema does not say so.
  for (const Operand& input : record.inputs) {
    const at::Tensor values = input.rank() == 1 && !taint_of(input.key()).birth ? input.revive() : at::Tensor();
    if (values.defined() && flaw_in(values) != Flaw::None) taint(input, found);
  }
}

void note_clean(const at::Tensor& tensor) {
  if (!has_taints || tensor.nbytes() != tensor.storage().nbytes()) return;
  lasting<Taints>().of_storage.erase(tensor.storage().unsafeGetStorageImpl());
}

std::optional<Diagnosis> diagnose_non_finite(const Operand& operand, const Site& site, const std::string& note) {
  const Flawed found = Search().in_operand(operand, site);
  if (found.weight() < 2) return std::nullopt;
  Diagnosis diagnosis = with_earlier_birth(found.birth->diagnosis);
  if (diagnosis.site.user.file == nullptr) diagnosis.site = site;
  diagnosis.notes.push_back({site, note});
  return diagnosis;
}

void check_read(const at::Tensor& tensor, const c10::IValue& number) {
  if (is_remote(tensor) && number.isDouble() && !std::isfinite(number.toDouble()) && !is_tainted(tensor)) {
    // On a device, this is the first that is seen of it.
    const Record* maker = tape().find(tape().writer_of(tensor.storage().unsafeGetStorageImpl()));
    if (maker != nullptr && maker->operation->is_loss)
      note_flaw(*maker, 0, std::isnan(number.toDouble()) ? Flaw::NaN : Flaw::Inf, Flaw::None);
  }
  if (!is_tainted(tensor) || rules::all_finite(tensor)) return;
  const auto birth = taint_of(tensor.storage().unsafeGetStorageImpl()).birth;
  const Record* writer = tape().find(tape().writer_of(tensor.storage().unsafeGetStorageImpl()));
  const bool is_summary = writer != nullptr && writer->outputs.at(0).numel() == 1;  // a loss that is written by hand
  if (!birth->has_reached_loss && !(birth->has_met_weights && is_summary)) return;
  report_read_term();
  lasting<Taints>().read_term = {birth, current_site()};
  if (!tensor.requires_grad()) report_read_term();
}

void report_read_term() {
  if (!lasting<Taints>().read_term.birth) return;
  const ReadTerm term = std::exchange(lasting<Taints>().read_term, {});
  report_birth(*term.birth, term.site, "is where the program reads it as its loss");
}

void check_loss(const at::Tensor& loss, double value, RecordId last_backward_start) {
  if (has_taints) purge_taints();
  lasting<Taints>().read_term.birth.reset();  // this loss shows whether it was left out
  if (std::isfinite(value)) return note_finite_loss(value);
  if (lasting<Taints>().are_weights_lost) return;
  wait_for_all_streams(loss.device());
  const Site site = current_site();
  Flawed found = Search().in_operand(tape().operand(loss), site);
  // Weights that are updated by hand have had no check of their gradients.
  if (found.birth && found.birth->diagnosis.parameter != nullptr) {
    if (auto earlier = birth_in_backward(last_backward_start, tape().last())) found.birth = std::move(earlier);
  }
  if (found.birth && !found.birth->is_from_loss_scaling)
    report_birth(*found.birth, site, "is where the loss is " + number_text(value));
}

void check_gradients(const std::vector<at::Tensor>& parameters, RecordId backward_start) {
  auto& taints = lasting<Taints>();
  if (taints.are_weights_lost) return;
  Update update{.backward_start = backward_start,
                .backward_end = tape().last(),
                .follows_from_loss = std::exchange(taints.is_any_reported, false)};
  update.gradients.reserve(parameters.size());
  bool is_flawed = false;
  for (const at::Tensor& parameter : parameters) {
    const at::Tensor& gradient = parameter.grad();
    const bool counts = is_plain(gradient) && gradient.is_floating_point() && gradient.numel() > 0;
    update.gradients.push_back(counts ? gradient : at::Tensor());
    is_flawed = is_flawed || (counts && !is_remote(gradient) && !rules::all_finite(gradient));
  }
  const std::vector<at::Tensor> flags = reduce_remote(update.gradients);
  if (!is_flawed && flags.empty()) return;
  update.site = current_site();
  for (const at::Tensor& parameter : parameters) update.parameters.push_back(tape().operand(parameter));
  if (is_flawed) return report_lost_weights(update);
  // A warning can wait for the next loss, which is read anyway. --strict must stop this very update.
  for (const at::Tensor& flag : flags) defer(flag, [update] { report_lost_weights(update); });
  if (settings.is_strict) settle_deferred();
}

bool has_backward_overflowed() { return lasting<Taints>().has_backward_overflowed; }

}  // namespace candor::guard
