#include "recipes/video/scoring_set.h"

#include <ATen/ops/cat.h>

#include "engine/shares.h"
#include "recipes/video/cut.h"
#include "recipes/video/scoreboard.h"

namespace candor::video {
namespace {

// A sample is a run of a video's windows: few enough to bound its memory, and enough to share the decoding.
constexpr size_t kWindowsPerSample = 8;
constexpr int64_t kLeastSamplesPerBatch = 4;

struct Run {
  size_t clip = 0;
  std::vector<int64_t> starts;
};

struct View {
  bool whole_frame = false;
  double scale = 1;
  std::string position = "c";
};

class ScoringSet final : public ValidationSet {
 public:
  using Starts = std::function<std::vector<int64_t>(int64_t frames)>;

  ScoringSet(Clips clips, Spec spec, const Config& config, const Starts& starts_in, View view, ScoreOptions options)
      : clips_(std::move(clips)), spec_(std::move(spec)), view_(std::move(view)), options_(std::move(options)) {
    const int64_t asked = config.integer("inference-batch-size");
    windows_per_pass_ = asked > 0 ? asked : largest_share(config.integer("batch-size"));
    for (size_t clip = 0; clip < clips_.size(); ++clip) {
      for (size_t index = 0; const int64_t start : starts_in(clips_[clip].frames)) {
        if (index++ % kWindowsPerSample == 0) runs_.push_back({clip});
        runs_.back().starts.push_back(start);
      }
    }
  }

  [[nodiscard]] int64_t size() const override { return std::ssize(runs_); }
  [[nodiscard]] int64_t batch_size() const override { return std::max(windows_per_pass_ / 2, kLeastSamplesPerBatch); }

  [[nodiscard]] Origin origin(SampleId id) const override { return clips_[runs_[id].clip].file_origin(); }

  [[nodiscard]] Tensors load(SampleId id, Rng /*rng*/) const override {
    const Clip& clip = clips_[runs_[id].clip];
    const FrameSize frame = clip.shown_size();
    const auto side = static_cast<int>(spec_.clip.size);
    Cut cut{.starts = runs_[id].starts, .size = {side, side}};
    if (view_.whole_frame) {
      cut.size = resized(frame, side);
    } else {
      cut.region = view_.scale == 1 && view_.position == "c" ? centre_crop(frame, side)
                                                             : corner_crop(frame, view_.scale, view_.position);
    }
    return {cut_windows(clip, spec_, cut)};
  }

  // Runs differ in length, so they stay apart.
  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override {
    Tensors runs;
    for (const Tensors& sample : samples) runs.push_back(sample[0]);
    return runs;
  }

  [[nodiscard]] std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                     const nn::StepContext& context) const override {
    return std::make_unique<Passes>(*this, model, context);
  }

 private:
  // Regroups the windows into passes of one size.
  class Passes final : public Evaluator {
   public:
    Passes(const ScoringSet& set, const Model& model, const nn::StepContext& context)
        : set_(set), model_(model), context_(context), board_(set.clips_, set.spec_, set.options_) {}

    void add(const Batch& batch) override {
      for (size_t i = 0; i < batch.ids.size(); ++i) {
        const Run& run = set_.runs_[batch.ids[i]];
        for (size_t window = 0; window < run.starts.size(); ++window) {
          const Tensor pixels = batch.tensors[i].narrow(0, static_cast<int64_t>(window), 1);
          if (!waiting_.empty() && waiting_.front().sizes() != pixels.sizes()) run_pass();
          waiting_.push_back(pixels);
          places_.emplace_back(run.clip, run.starts[window]);
          if (std::ssize(waiting_) == set_.windows_per_pass_) run_pass();
        }
      }
    }

    Evaluation finish() override {
      if (!waiting_.empty()) run_pass();
      return board_.finish();
    }

    [[nodiscard]] bool is_shareable() const override { return true; }

    Json hand_over(const Batch& batch, bool is_last) override {
      handed_ = Json::array();
      add(batch);
      if (is_last && !waiting_.empty()) run_pass();
      return std::exchange(handed_, {});
    }

    void take_over(const Json& handed) override {
      if (!waiting_.empty()) run_pass();
      for (const Json& window : handed)
        board_.add(window[0], window[1], window[2].get<std::vector<float>>(), window[3].get<std::vector<float>>());
    }

   private:
    void run_pass() {
      const Tensors outputs = model_.forward({at::cat(waiting_).to(context_.device)}, context_);
      const Tensor logits = outputs[0].to(at::kCPU, at::kFloat).contiguous();
      const Tensor features = outputs[1].to(at::kCPU, at::kFloat).contiguous();
      const auto row = [](const Tensor& matrix, size_t index) {
        return std::span(matrix.const_data_ptr<float>() + (index * matrix.size(1)), matrix.size(1));
      };
      for (size_t i = 0; const auto& [clip, start] : places_) {
        const std::span<const float> wanted = set_.options_.with_features ? row(features, i) : std::span<const float>();
        if (handed_.is_null()) {
          board_.add(clip, start, row(logits, i), wanted);
        } else {
          handed_.push_back({clip, start, row(logits, i), wanted});
        }
        ++i;
      }
      waiting_.clear();
      places_.clear();
    }

    const ScoringSet& set_;
    const Model& model_;
    const nn::StepContext& context_;
    Scoreboard board_;
    Json handed_;  // takes the board's place while a batch is handed over
    Tensors waiting_;
    std::vector<std::pair<size_t, int64_t>> places_;  // the clip and the start of each
  };

  Clips clips_;
  Spec spec_;
  View view_;
  ScoreOptions options_;
  int64_t windows_per_pass_ = 1;
  std::vector<Run> runs_;
};

}  // namespace

std::shared_ptr<const ValidationSet> spread_windows(Clips clips, const Spec& spec, const Config& config,
                                                    Generation generation) {
  const auto starts = [&](int64_t frames) {
    return spread_starts(frames, spec.clip, config.integer("n-val-samples"), generation != Generation::Of2018);
  };
  return std::make_shared<ScoringSet>(std::move(clips), spec, config, starts, View(), ScoreOptions());
}

std::shared_ptr<const ValidationSet> sliding_windows(Clips clips, const Spec& spec, const Config& config,
                                                     const std::string& results_file) {
  const int64_t stride = config.has("inference-stride") ? config.integer("inference-stride") : spec.clip.span();
  const View view{config.text("inference-crop") == "nocrop", config.number("scale-in-test"),
                  config.text("crop-position-in-test")};
  const ScoreOptions options{.top_k = config.integer("output-topk"),
                             .softmax = !config.is_on("no-softmax-in-test"),
                             .by_window = config.is_on("inference-no-average"),
                             .with_features = config.is_on("features"),
                             .results_file = results_file};
  return std::make_shared<ScoringSet>(
      std::move(clips), spec, config, [&](int64_t frames) { return sliding_starts(frames, stride); }, view, options);
}

}  // namespace candor::video
