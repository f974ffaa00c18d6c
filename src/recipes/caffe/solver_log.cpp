#include <fmt/chrono.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <fstream>
#include <numeric>
#include <set>

#include "diag/carry_on.h"
#include "diag/progress.h"
#include "diag/render.h"
#include "engine/run/output_policy.h"
#include "engine/run/run_folder.h"
#include "formats/numbers.h"
#include "formats/sniff.h"
#include "ranks/ranks.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/model.h"
#include "recipes/caffe/options.h"
#include "recipes/caffe/snapshots.h"
#include "recipes/caffe/solving.h"
#include "recipes/caffe/testing.h"

namespace candor::caffe {
namespace {

std::atomic<bool> wants_snapshot = false;

void set_effect(int signal, const std::string& effect) {
  if (effect == "none") std::signal(signal, SIG_IGN);
  if (effect == "snapshot") std::signal(signal, [](int) { wants_snapshot = true; });
  if (effect == "stop" && signal != SIGINT) std::signal(signal, [](int) { std::raise(SIGTERM); });
}

// The snapshots' prefix. It is inside the run folder if --out is explicit or the solver has no snapshot_prefix.
struct Prefix {
  Prefix(const Solver& solver, const Config& config)
      : is_in_run(config.is_explicit(opt::kOut) || solver.snapshot_prefix.empty()) {
    std::error_code ignored;
    path = solver.places.working / solver.snapshot_prefix;
    if (solver.snapshot_prefix.empty() || !path.has_filename() || std::filesystem::is_directory(path, ignored))
      path /= Path(solver.origin.file).stem();
    if (is_in_run) path = path.filename();
    ending = solver.snapshots_in_hdf5 ? ".h5" : "";
  }

  [[nodiscard]] Path file(const Path& run, int64_t step, std::string_view kind) const {
    return fmt::format("{}_iter_{}.{}{}", (is_in_run ? run / path : path).string(), step, kind, ending);
  }

  bool is_in_run;
  Path path;
  std::string ending;
};

struct Output {
  std::string name;
  std::string key;
  double loss_weight = 0;
};

class SolverLog final : public TrainingCallback {
 public:
  SolverLog(const Project& project, const Job& job, const Config& config, std::vector<Path> replaced)
      : replaced_(std::move(replaced)),
        solver_(*project.solver),
        prefix_(solver_, config),
        blueprint_(job.start.spec),
        has_two_histories_(job.caffe_rule ? job.caffe_rule->has_two_histories() : true),
        effects_{config.value(opt::kSigintEffect), config.value(opt::kSighupEffect)} {
    for (size_t i = 0; i < project.setups.size(); ++i) {
      const Net& net = *project.setups[i].net;
      suffixes_.push_back(i == 0 ? "" : metric_suffix(project, i));
      std::vector<Output>& outputs = outputs_.emplace_back();
      for (const size_t output : net.outputs()) {
        for (const std::string& key : metric_names(net, output, suffixes_.back()))
          outputs.push_back({net.values[output].name, key, net.values[output].loss_weight});
      }
    }
  }

  void begin(const Path& run, int64_t step, bool resumes) override {
    for (const Path& file : std::exchange(replaced_, {})) {
      if (std::error_code error; !std::filesystem::remove(file, error) && error) throw_unwritable(file, error.value());
    }
    run_ = run;
    last_display_ = step;
    log_ = std::ofstream(run / kLogName, resumes ? std::ios::app : std::ios::trunc);
    set_effect(SIGINT, effects_[0]);
    set_effect(SIGHUP, effects_[1]);
    write("Solving " + solver_.training.name);
    write("Learning Rate Policy: " + solver_.policy.name);
  }

  void note_step(const Json& record, const Model& model, const nn::Optimizer& optimizer) override {
    const int64_t step = record.at("step");
    losses_.push_back(record.at("loss"));
    if (std::ssize(losses_) > solver_.losses_averaged) losses_.pop_front();
    if (solver_.display > 0 && (step - 1) % solver_.display == 0) display(step - 1, record);
    if (wants_snapshot.exchange(false) || (solver_.snapshot_interval > 0 && step % solver_.snapshot_interval == 0))
      snapshot(step, model, optimizer);
  }

  void note_validation(int64_t step, const Json& metrics) override {
    for (size_t net = 1; net < outputs_.size(); ++net) {
      write(fmt::format("Iteration {}, Testing net (#{})", step, net - 1));
      if (solver_.logs_test_loss) write(fmt::format("Test loss: {:g}", metrics.value("loss" + suffixes_[net], 0.0)));
      write_outputs("Test", outputs_[net], metrics);
    }
  }

  void end(int64_t step, const Model& model, const nn::Optimizer& optimizer, bool is_finished) override {
    if (solver_.snapshots_at_end && step != last_snapshot_) snapshot(step, model, optimizer);
    write(is_finished ? "Optimization Done." : "Optimization stopped early.");
  }

 private:
  // Caffe's own scripts take the time from glog's prefix.
  void write(const std::string& text) {
    const auto now = std::chrono::system_clock::now();
    const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
    std::tm local{};
    ::localtime_r(&seconds, &local);
    const auto microseconds =
        std::chrono::duration_cast<std::chrono::microseconds>(now.time_since_epoch()).count() % 1'000'000;
    const std::string line =
        fmt::format("I{:%m%d %H:%M:%S}.{:06} {:5} solver] {}", local, microseconds, ::getpid(), printable(text));
    say(line);
    if (!(log_ << line << '\n' << std::flush)) throw_unwritable(run_ / kLogName, errno);
  }

  void write_outputs(std::string_view net, const std::vector<Output>& outputs, const Json& values) {
    int number = 0;
    for (const auto& [name, key, weight] : outputs) {
      if (!values.contains(key)) continue;
      const double value = values.at(key);
      write(fmt::format("    {} net output #{}: {} = {:g}{}", net, number++, name, value,
                        weight == 0 ? "" : fmt::format(" (* {:g} = {:g} loss)", weight, weight * value)));
    }
  }

  void display(int64_t iteration, const Json& record) {
    const double seconds = std::exchange(since_display_, {}).seconds();
    write(fmt::format("Iteration {} ({:g} iter/s, {:g}s/{} iters), loss = {:g}", iteration,
                      static_cast<double>(iteration - std::exchange(last_display_, iteration)) / seconds, seconds,
                      solver_.display,
                      std::reduce(losses_.begin(), losses_.end()) / static_cast<double>(losses_.size())));
    write_outputs("Train", outputs_[0], record);
    write(fmt::format("Iteration {}, lr = {:g}", iteration, record.at("lr").get<double>()));
  }

  void snapshot(int64_t step, const Model& model, const nn::Optimizer& optimizer) {
    const Path weights = prefix_.file(run_, step, "caffemodel");
    const Path state = prefix_.file(run_, step, "solverstate");
    const char* format = solver_.snapshots_in_hdf5 ? "HDF5" : "binary proto";
    if (weights.has_parent_path()) make_folder(weights.parent_path());
    write(fmt::format("Snapshotting to {} file {}", format, weights.string()));
    write_weights(weights, as_caffemodel(blueprint_.nets, model.parameters.values()));
    write(fmt::format("Snapshotting solver state to {} file {}", format, state.string()));
    write_state(state,
                {step, weights.string(), history_from(optimizer.state(), blueprint_.parameters, has_two_histories_),
                 solver_.policy.drops(std::max<int64_t>(step - 1, 0))});
    last_snapshot_ = step;
  }

  std::vector<Path> replaced_;  // an earlier run's snapshots, which go when this one begins
  Solver solver_;
  Prefix prefix_;
  Blueprint blueprint_;
  bool has_two_histories_;
  std::array<std::string, 2> effects_;
  std::vector<std::vector<Output>> outputs_;  // of each net
  std::vector<std::string> suffixes_;

  Path run_;
  std::ofstream log_;
  std::deque<double> losses_;
  Stopwatch since_display_;
  int64_t last_display_ = 0;
  int64_t last_snapshot_ = -1;
};

// Returns the N of PREFIX_iter_N.caffemodel or .solverstate in either format, or else 0. An empty `prefix` matches any.
int64_t snapshot_step(const Path& file, const std::string& prefix) {
  const Path plain = file.extension() == ".h5" ? file.stem() : file.filename();
  const std::string stem = plain.stem().string();
  const size_t mark = stem.rfind("_iter_");
  if (plain.extension() != ".caffemodel" && plain.extension() != ".solverstate") return 0;
  if (mark == std::string::npos || (!prefix.empty() && stem.substr(0, mark) != prefix)) return 0;
  return number_from<int64_t>(stem.substr(mark + std::string_view("_iter_").size())).value_or(0);
}

// Finds the snapshots that this run would replace, or that could be mistaken for its own. They are the later ones with
// the same prefix, and those that the log of an earlier run in the same folder names.
std::vector<Path> snapshots_in_the_way(const Prefix& prefix, const StreamSchedule& stream, const Path& run) {
  std::set<Path> files;
  const Path stem = prefix.is_in_run ? run / prefix.path : prefix.path;
  for (const Path& file : sniff(stem.has_parent_path() ? stem.parent_path() : ".").files) {
    if (snapshot_step(file, stem.filename()) > stream.first_step) files.insert(file);
  }
  std::ifstream log(run / kLogName);
  for (std::string line; std::getline(log, line);) {
    if (line.find("] Snapshotting ") == std::string::npos) continue;
    const Path file = run / Path(line.substr(line.find(" file ") + std::string_view(" file ").size())).filename();
    if (std::error_code ignored; snapshot_step(file, "") > stream.first_step && std::filesystem::exists(file, ignored))
      files.insert(file);
  }
  return {files.begin(), files.end()};
}

// Returns the snapshots that a new run must remove. Throws Fault (run-exists) unless the flags allow that.
std::vector<Path> claim_snapshots(const Solver& solver, const StreamSchedule& stream, const Config& config) {
  const RunPaths run{config.value(opt::kOut)};
  const Prefix prefix(solver, config);
  if (!prefix.is_in_run && !solver.snapshots_at_end && solver.snapshot_interval == 0) return {};
  OutputPolicy policy(config);
  for (const Path& file : solver.weight_files()) policy.protect(file);
  for (const std::string& name : listed_in(config, opt::kPretrainPath)) policy.protect(name);
  // A run that died before its first checkpoint starts again, and its snapshots are its own.
  std::error_code ignored;
  const bool starts_again = config.is_on(opt::kResume) && std::filesystem::exists(run.unsaved(), ignored);
  std::vector<Path> files = snapshots_in_the_way(prefix, stream, run.folder);
  // Weights to start from may lie there, as long as no snapshot of this run takes their name.
  std::erase_if(files, [&](const Path& file) {
    const int64_t step = snapshot_step(file, prefix.path.filename());
    const bool is_due = step == stream.steps || (solver.snapshot_interval > 0 && step % solver.snapshot_interval == 0);
    const bool is_replaced = step > 0 && step <= stream.steps && is_due;
    return !is_replaced && (policy.is_input(file) || !(config.is_on(opt::kOverwrite) || starts_again));
  });
  for (const Path& file : files) starts_again ? policy.refuse_input(file) : policy.claim(file);
  return files;
}

}  // namespace

std::shared_ptr<TrainingCallback> make_solver_log(const Project& project, const Job& job, const Request& request,
                                                  bool resumes) {
  const Config& config = request.config;
  const auto claim = [&] { return claim_snapshots(*project.solver, *job.stream, config); };
  const auto replaced =
      request.will_train && ranks::is_first() && !resumes ? carry_on(request.findings, claim) : std::nullopt;
  return std::make_shared<SolverLog>(project, job, config, replaced.value_or(std::vector<Path>()));
}

}  // namespace candor::caffe
