#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/config_file.h"
#include "config/flags.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Option<int64_t> kBatchSize{{.name = "batch-size", .least = 1}};
constexpr Option<double> kLr{{.name = "lr", .fallback = "0.1", .most = 1e30}};
constexpr Option<std::vector<int64_t>> kMilestones{{.name = "milestones"}};
constexpr Option<int64_t> kLimit{{.name = "limit", .type = OptionType::Size}};
constexpr FileOption kData{{.name = "data", .describes_data = true}};
constexpr TextOption kDevice{{.name = "device", .choices = "cpu|cuda"}};
constexpr Option<bool> kNoVal{{.name = "no-val", .describes_data = true}};

OptionTable table() {
  return {.options = {kBatchSize, kLr, kMilestones, kLimit, kData, kDevice, kNoVal},
          .aliases = {{"learning_rate", kLr}, {"no_cuda", kDevice, "cpu"}}};
}

template <class T>
concept IsSwitch = requires(Config config, T option) { config.is_on(option); };
static_assert(IsSwitch<Option<bool>> && !IsSwitch<Option<int64_t>> && !IsSwitch<const char*>);

struct Parsed {
  explicit Parsed(const std::vector<std::string>& words) : rest(read_flags(words, config, findings)) {}

  Config config{table()};
  Findings findings;
  std::vector<std::string> rest;
};

TEST(Flags, EverySpellingReachesItsOption) {
  const Parsed parsed({"a", "--batch_size=8", "-learning_rate", "1e-3", "--no_cuda", "--milestones", "5", "9",
                       "--no-val", "-", "--", "--lr"});
  EXPECT_THAT(codes(parsed.findings), IsEmpty());
  EXPECT_THAT(parsed.rest, ElementsAre("a", "-", "--lr"));
  EXPECT_EQ(parsed.config.as_written(kBatchSize), "--batch_size 8");
  EXPECT_EQ(parsed.config.value(kLr), 1e-3);
  EXPECT_EQ(parsed.config.value(kDevice), "cpu");
  EXPECT_THAT(parsed.config.value(kMilestones), ElementsAre(5, 9));
  EXPECT_TRUE(parsed.config.is_on(kNoVal));
}

TEST(Flags, EachMisuseIsOneFinding) {
  const Parsed parsed({"--batchsize", "8", "--lr", "nan", "--batch-size", "-1", "--device", "cud", "--limit"});
  ASSERT_EQ(parsed.findings.error_count(), 5);
  EXPECT_THAT(parsed.findings.all()[0].fix, HasSubstr("--batch-size"));
  EXPECT_THAT(parsed.findings.all()[3].fix, HasSubstr("'cuda'"));
  EXPECT_THAT(parsed.rest, IsEmpty());
}

TEST(Flags, SizesHaveUnits) {
  EXPECT_EQ(Parsed({"--limit", "1GB"}).config.value(kLimit), 1'000'000'000);
  EXPECT_EQ(Parsed({"--limit", "1.5 mib"}).config.value(kLimit), 1'572'864);
}

TEST(Config, WhatIsTypedBeatsWhatIsChosenBeatsTheFallback) {
  Parsed parsed({"--batch-size", "8"});
  EXPECT_EQ(parsed.config.value(kLr), 0.1);
  parsed.config.choose(kLr, 0.5);
  parsed.config.choose(kBatchSize, int64_t{2});
  EXPECT_EQ(parsed.config.value(kLr), 0.5);
  EXPECT_FALSE(parsed.config.is_explicit(kLr));
  EXPECT_EQ(parsed.config.value(kBatchSize), 8);
}

TEST(Config, NewDataDropsWhatWasChosenForTheOldData) {
  Parsed parsed({"--data", "new"});
  parsed.config.choose(kNoVal, true);
  parsed.config.choose(kBatchSize, 4);
  parsed.config.forget_data();
  EXPECT_EQ(parsed.config.get(kData), "new");
  EXPECT_EQ(parsed.config.get(kNoVal), std::nullopt);
  EXPECT_EQ(parsed.config.get(kBatchSize), 4);
}

TEST(ConfigFile, KeepsEveryValueAndWhoChoseIt) {
  Scratch scratch;
  const std::string odd_path = scratch / "a \"b\" \\ é\n";
  Parsed parsed({"--data", odd_path, "--milestones", "5,9", "--no-val", "--lr", "1e20"});
  parsed.config.choose(kBatchSize, int64_t{4});
  const Path file = scratch.write("config.toml", config_file_text(parsed.config, "video"));
  const Config read = read_config_file(file, table(), parsed.findings);
  EXPECT_THAT(codes(parsed.findings), IsEmpty());
  for (const auto& [name, entry] : parsed.config.entries()) {
    EXPECT_EQ(read.any_value(*read.table().find(name)), entry.value) << name;
    EXPECT_EQ(read.is_explicit(*read.table().find(name)), entry.is_explicit) << name;
  }
  EXPECT_EQ(stored_recipe(file), "video");
}

TEST(ConfigFile, PathsStartFromItsFolderAndFaultsHaveLines) {
  Scratch scratch;
  Findings findings;
  const Path file = scratch.write("sub/a.toml",
                                  "\xEF\xBB\xBF"
                                  "data = 'clips'\r\nbatch_size = 2.5\r\n");
  EXPECT_EQ(read_config_file(file, table(), findings).value(kData), scratch / "sub/clips");
  ASSERT_THAT(codes(findings), ElementsAre(Code::Usage));
  EXPECT_EQ(findings.all()[0].where.line, 2);
  EXPECT_EQ(stored_recipe(file), "");
  const Path broken = scratch.write("b.toml", "lr = 1\ndata = clips\n");
  EXPECT_EQ(fault_of([&] { read_config_file(broken, table(), findings); }).where.line, 2);
}

}  // namespace
}  // namespace candor
