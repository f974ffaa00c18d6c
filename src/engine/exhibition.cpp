#include "engine/exhibition.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "diag/activity.h"
#include "engine/illustrator.h"
#include "engine/stop_signal.h"
#include "formats/array.h"
#include "formats/finding_json.h"
#include "formats/text_file.h"

namespace candor {
namespace {

constexpr size_t kAugmentedSamples = 6;
constexpr size_t kMostFindingsShown = 30;
constexpr size_t kMostCardsOfAFinding = 2;
constexpr int kExcerptReach = 80;  // characters
// Scoring a sample takes about a third of the time of training on it.
constexpr int64_t kTrainedPerReviewed = 5;
constexpr int64_t kLeastReviewed = 100;

template <class Draw>
std::optional<exhibit::Card> try_to_draw(const std::string& sample, const Draw& draw) {
  if (stop_signal() != 0) return std::nullopt;
  const Activity activity("drawing sample " + sample);
  try {
    std::optional<exhibit::Card> card = draw();
    if (card && card->title.empty()) card->title = sample;
    return card;
  } catch (const Fault& fault) {
    return exhibit::Card{.title = sample, .remarks = {{"no picture", fault.what()}}};
  } catch (const std::exception&) {
    return exhibit::Card{.title = sample, .remarks = {{"no picture", "it can't be drawn"}}};
  }
}

// Annotation files are often one line of megabytes, so it is cut to the part about the mark.
std::array<std::string, 3> parts_of_line(std::string_view line, const Origin& place) {
  const int start = std::max(place.column - 1, 0);
  const int length = place.column > 0 ? std::max(place.length, 1) : 0;
  const int end = start + std::min(length, 2 * kExcerptReach);
  const int first = start - kExcerptReach;
  const int last = std::max(end + kExcerptReach, 3 * kExcerptReach);
  std::array<std::string, 3> parts = {first > 0 ? "..." : ""};
  int index = -1;
  for (const char byte : line) {
    if ((static_cast<unsigned char>(byte) & 0xC0U) != 0x80U) ++index;
    if (index >= last) break;
    if (index >= first) parts.at(index < start ? 0 : index < end ? 1 : 2) += byte;
  }
  if (index >= last) parts[2] += "...";
  return parts;
}

class Witness {
 public:
  Witness(const Recipe& recipe, const Config& config) {
    if (recipe.illustrator() != nullptr) lookup_ = recipe.illustrator()->stored_samples(config);
  }

  exhibit::Evidence evidence_of(const Finding& finding, std::string key) {
    exhibit::Evidence evidence{.key = std::move(key)};
    quote(finding.where, evidence);
    draw(finding.where, finding.code, evidence.cards);
    for (const Related& related : finding.related) draw(related.where, finding.code, evidence.cards);
    return evidence;
  }

 private:
  void quote(const Origin& place, exhibit::Evidence& evidence) {
    if (place.line <= 0) return;
    try {
      if (!file_ || file_->name() != place.file) file_.emplace(TextFile::read(place.file));
      if (file_->line(place.line).empty()) return;
      evidence.excerpt = parts_of_line(file_->line(place.line), place);
      evidence.line = place.line;
    } catch (const std::exception&) {
      file_.reset();  // the finding stands without its excerpt
    }
  }

  void draw(const Origin& place, Code code, std::vector<exhibit::Card>& cards) const {
    if (!lookup_ || place.sample.empty() || cards.size() == kMostCardsOfAFinding) return;
    std::optional<exhibit::Card> card = try_to_draw(place.sample, [&] { return lookup_(place, code); });
    if (card && std::ranges::find(cards, card->title, &exhibit::Card::title) == cards.end())
      cards.push_back(std::move(*card));
  }

  Illustrator::Lookup lookup_;
  std::optional<TextFile> file_;
};

std::vector<exhibit::Card> augmented_samples(const Illustrator& illustrator, const Job& job) {
  constexpr double kGoldenStep = 0.6180339887;  // spreads evenly, and keeps in step with no cycle of samples
  std::vector<exhibit::Card> cards;
  std::set<std::string> names;
  for (int i = 0; i < 100 && cards.size() < kAugmentedSamples && job.training->size() > 0; ++i) {
    const auto id = static_cast<SampleId>(std::fmod(i * kGoldenStep, 1) * static_cast<double>(job.training->size()));
    const std::string name = job.training->origin(id).sample;
    if (!names.insert(name).second) continue;
    const auto draw = [&] { return illustrator.loaded_sample(job, job.training->load(id, Rng(0).fork(id))); };
    if (std::optional<exhibit::Card> card = try_to_draw(name, draw)) cards.push_back(std::move(*card));
  }
  return cards;
}

}  // namespace

void exhibit_job(const Recipe& recipe, const Job& job, exhibit::Exhibits& exhibits) {
  exhibits.balance = exhibit::exhibits_from(job.exhibits).balance;
  exhibits.parameters.clear();
  const std::unique_ptr<Model> model = recipe.build(job.start.spec);
  for (const nn::Parameter& parameter : model->parameters.all()) {
    if (!parameter.is_statistic) exhibits.parameters.emplace_back(parameter.name, count_of(parameter.shape));
  }
  if (recipe.illustrator() != nullptr) exhibits.augmented = augmented_samples(*recipe.illustrator(), job);
}

void exhibit_findings(const Recipe& recipe, const Config& config, const Findings& findings,
                      exhibit::Exhibits& exhibits) {
  std::vector<const Finding*> shown;
  for (const Finding& finding : findings.all()) {
    if (finding.where.line > 0 || !finding.where.sample.empty()) shown.push_back(&finding);
  }
  std::ranges::stable_sort(shown, {}, [](const Finding* finding) { return severity_of(*finding); });
  shown.resize(std::min(shown.size(), kMostFindingsShown));

  const std::vector<exhibit::Evidence> known = std::exchange(exhibits.findings, {});
  Witness witness(recipe, config);
  for (const Finding* finding : shown) {
    const std::string key = exhibit::key_of(finding_json(*finding));
    const auto earlier = std::ranges::find(known, key, &exhibit::Evidence::key);
    exhibits.findings.push_back(earlier != known.end() ? *earlier : witness.evidence_of(*finding, key));
  }
}

void exhibit_scores(const Json& scores, exhibit::Exhibits& exhibits) {
  exhibit::Exhibits scored = exhibit::exhibits_from(scores);
  exhibits.confusion = std::move(scored.confusion);
  exhibits.precision_recall = std::move(scored.precision_recall);
  exhibits.replies = std::move(scored.replies);
}

exhibit::Ranking rank_hardest(const Recipe& recipe, const Job& job, const ValidationSet& samples, const Json& scores) {
  if (recipe.illustrator() == nullptr || !scores.contains("hardest")) return {};
  const Json& hardest = scores.at("hardest");
  exhibit::Ranking ranking{.scored = hardest.at("scored"), .mean_loss = hardest.at("mean_loss")};
  for (const Json& entry : hardest.at("entries")) {
    auto card = try_to_draw(entry.at("sample"), [&] { return recipe.illustrator()->hard_sample(job, samples, entry); });
    if (!card) continue;
    card->remarks.emplace_back("loss", fmt::format("{:.3g}", entry.at("loss").get<double>()));
    ranking.cards.push_back(std::move(*card));
  }
  return ranking;
}

Review training_to_review(const Recipe& recipe, const Job& job, const Request& request, int64_t steps) {
  const Config& config = request.config;
  // A stream has no size of its own.
  const int64_t size = request.result.value("data", Json::object()).value("train", int64_t{0});
  const int64_t step_samples = config.integer("batch-size") * config.integer("accumulate");
  const int64_t count = std::min(size, steps * std::min(size, step_samples) / kTrainedPerReviewed);
  if (recipe.illustrator() == nullptr || count == 0 || count < std::min(size, kLeastReviewed)) return {};
  return {recipe.illustrator()->training_to_score(job, config, count), count == size};
}

}  // namespace candor
