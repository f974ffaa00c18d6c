#include "engine/audit.h"

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "diag/activity.h"
#include "diag/progress.h"
#include "engine/line_cache.h"
#include "engine/stop_signal.h"

namespace candor {
namespace {

class Audit {
 public:
  explicit Audit(const AuditPlan& plan)
      : results(plan.count), plan_(plan), cache_("samples", plan.scope), bar_("checking", plan.count) {}

  void work() {
    for (int64_t index = next_++; index < plan_.count && stop_signal() == 0; index = next_++) {
      std::exception_ptr failure;
      try {
        examine(index);
      } catch (...) {
        failure = std::current_exception();
      }
      const std::scoped_lock lock(mutex_);
      if (failure) failures[index] = failure;
      bar_.show(++done_);
    }
  }

  std::vector<std::optional<Json>> results;
  std::map<int64_t, std::exception_ptr> failures;

 private:
  void examine(int64_t index) {
    const Activity activity("checking sample " + plan_.origin(index).sample);
    const std::string stamp = plan_.stamp(index);
    if (!stamp.empty()) {
      const std::scoped_lock lock(mutex_);
      results[index] = cache_.find(stamp);
      if (results[index]) return;
    }
    results[index].emplace(plan_.inspect(index));
    if (stamp.empty() || plan_.stamp(index) != stamp) return;  // it may have changed while it was read
    const std::scoped_lock lock(mutex_);
    cache_.keep(stamp, *results[index]);
  }

  const AuditPlan& plan_;
  std::atomic<int64_t> next_ = 0;
  std::mutex mutex_;
  LineCache cache_;
  ProgressBar bar_;
  int64_t done_ = 0;
};

}  // namespace

Finding naming_sample(Finding finding, const Origin& sample) {
  if (finding.where.file.empty()) finding.where = sample;
  finding.where.sample = sample.sample;
  return finding;
}

std::vector<std::optional<Json>> audit(const AuditPlan& plan, int threads, bool skip_bad, Findings& findings) {
  Audit shared(plan);
  {
    std::vector<std::jthread> helpers;
    for (int i = 1; i < threads; ++i) helpers.emplace_back([&] { shared.work(); });
    shared.work();
  }
  throw_if_stopped();
  for (const auto& [index, failure] : shared.failures) {
    try {
      std::rethrow_exception(failure);
    } catch (const Fault& fault) {
      const Finding finding = naming_sample(fault.finding(), plan.origin(index));
      if (finding.code == Code::FeatureMissing) {
        findings.add_grouped(finding.cause, finding);
      } else {
        findings.add_grouped(finding.where.file + finding.message, skippable(finding, skip_bad));
      }
    }
  }
  return std::move(shared.results);
}

}  // namespace candor
