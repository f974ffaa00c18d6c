#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tasks/generate/probes.h"
#include "tasks/generate/search.h"

namespace candor::generate {
namespace {

using testing::IsEmpty;

TEST(Search, DrawsInProportionAmongTheWordsThatAreLeft) {
  constexpr int64_t kRows = 4000;
  std::vector<float> rows;
  for (int64_t row = 0; row < kRows; ++row) {
    for (const float probability : {0.1F, 0.1F, 0.1F, 0.05F, 0.4F, 0.15F, 0.1F}) rows.push_back(std::log(probability));
  }
  const auto share_of_likeliest = [&](Search search) {
    search.most_tokens = 1;
    const auto replies = draw_replies([&](const auto&, const auto&) { return std::span(rows); }, kRows, search, Rng(2));
    return static_cast<double>(std::ranges::count(replies, Tokens{4}, &Reply::tokens)) / kRows;
  };
  EXPECT_EQ(share_of_likeliest({}), 1);
  EXPECT_NEAR(share_of_likeliest({.temperature = 1}), 0.4 / 0.7, 0.025);
  EXPECT_NEAR(share_of_likeliest({.temperature = 0.5}), 0.16 / 0.195, 0.025);
  EXPECT_NEAR(share_of_likeliest({.temperature = 1, .top_k = 2}), 0.4 / 0.55, 0.025);
  EXPECT_NEAR(share_of_likeliest({.temperature = 1, .top_p = 0.7}), 0.4 / 0.55, 0.025);
}

TEST(Probes, BlameTheModelOnlyForWhatTheCorpusDoesNotDo) {
  const Vocabulary vocabulary;
  Examples varied;
  std::vector<Tokens> stutters;
  for (size_t i = 1; i <= 8; ++i) {
    varied.push_back({.reply = Tokens(i % 3 + 1, kUnknown)});
    stutters.emplace_back(i + 3, kUnknown);
  }
  const std::vector<Tokens> same(8, {kUnknown});
  EXPECT_EQ(judge_replies(varied, same, vocabulary).value().code, Code::SameReply);
  EXPECT_EQ(judge_replies(varied, stutters, vocabulary).value().code, Code::ReplyRepeats);
  EXPECT_FALSE(judge_replies(Examples(8, {.reply = {kUnknown}}), same, vocabulary));
  EXPECT_FALSE(judge_replies(Examples(8, {.reply = Tokens(5, kUnknown)}), stutters, vocabulary));
  EXPECT_THAT(choose_probes({}), IsEmpty());
}

}  // namespace
}  // namespace candor::generate
