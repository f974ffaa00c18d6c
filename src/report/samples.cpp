// The sections that show single samples.
#include <fmt/format.h>

#include "report/cards.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

std::string ranking_of(const exhibit::Ranking& ranking, std::string_view title, const std::string& side) {
  if (ranking.cards.empty()) return {};
  return fmt::format("<h3>{} <small>of {}{}, whose mean loss is {:.3g}</small></h3>\n{}", title,
                     ranking.is_of_all ? "" : "a spread of ", count_text(static_cast<double>(ranking.scored)),
                     ranking.mean_loss, wrapped("samples " + side, cards_of(ranking.cards)));
}

}  // namespace

Section hardest_section(const Run& run) {
  return {"Highest loss",
          ranking_of(run.exhibits.hardest_validation, "Validation", "validation") +
              ranking_of(run.exhibits.hardest_training, "Training", "training"),
          "Where the model disagrees most with the labels. Wrong labels are likely to be among these."};
}

Section augmented_section(const Run& run) {
  return {"As the model sees it", wrapped("samples", cards_of(run.exhibits.augmented)),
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
