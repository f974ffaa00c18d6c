// The sections that show single samples.
#include <fmt/format.h>

#include "report/cards.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

std::string ranking_of(const exhibit::Ranking& ranking, const Run& run, std::string_view title, std::string_view side) {
  if (ranking.cards.empty()) return {};
  return fmt::format("<h3>{} <small>the hardest of {} samples{}, whose mean loss is {:.3g}</small></h3>\n{}", title,
                     count_text(static_cast<double>(ranking.scored)), ranking.is_of_all ? "" : ", evenly spread",
                     ranking.mean_loss, gallery_of(ranking.cards, run.exhibits.balance, side));
}

}  // namespace

Section hardest_section(const Run& run) {
  return {"Highest loss",
          ranking_of(run.exhibits.hardest_validation, run, "Validation", "validation") +
              ranking_of(run.exhibits.hardest_training, run, "Training", "training"),
          "Where the model disagrees most with the labels. Wrong labels are likely to be among these."};
}

Section augmented_section(const Run& run) {
  return {"As the model sees it", gallery_of(run.exhibits.augmented, run.exhibits.balance),
          "Training samples as they are loaded, after any cropping, scaling and augmentation."};
}

Section replies_section(const Run& run) {
  if (run.exhibits.replies.empty()) return {};
  std::string html = "<table><thead><tr><th>prompt</th><th>model</th><th>corpus</th></tr></thead><tbody>\n";
  for (const auto& [prompt, model, corpus] : run.exhibits.replies) {
    html += fmt::format("<tr><td>{}</td><td><span>{}</span></td><td class=\"quiet\">{}</td></tr>\n", escaped(prompt),
                        model.empty() ? kNoValue : escaped(model), escaped(corpus));
  }
  return {"Replies", wrapped("card scrolls replies", html + "</tbody></table>"),
          "The likeliest word at each step, beside the corpus's own reply."};
}

}  // namespace candor::report
