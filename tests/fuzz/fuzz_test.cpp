#include <gtest/gtest.h>

#include <cstdlib>

#include "fuzz/targets.h"
#include "support/scratch.h"

namespace candor::fuzz {
namespace {

// Calls `visit` with the target and the bytes of each ROOT/TARGET/NAME, and counts them.
template <class Visit>
int for_each_input(const Path& root, const Visit& visit) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.is_directory()) continue;
    SCOPED_TRACE(entry.path().string());
    visit(entry.path().parent_path().filename().string(), read_file(entry.path()));
    ++count;
  }
  return count;
}

// A seed that is refused at its first byte would lead the fuzzer nowhere.
TEST(Fuzzing, StartsFromInputsThatAreAccepted) {
  const Scratch scratch;
  const std::string command = "python '" CANDOR_FUZZ_FOLDER "/seeds.py' '" + scratch.root().string() + "'";
  ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  const auto accepts = [](const std::string& target, const std::string& bytes) {
    EXPECT_TRUE(run_target(target, bytes));
  };
  EXPECT_GT(for_each_input(scratch.root(), accepts), 0);
}

TEST(Fuzzing, WhatOnceCrashedIsReadOrRefused) {
  const auto survives = [](const std::string& target, const std::string& bytes) {
    EXPECT_NO_THROW(run_target(target, bytes));
  };
  EXPECT_GT(for_each_input(CANDOR_FUZZ_FOLDER "/crashes", survives), 0);
}

}  // namespace
}  // namespace candor::fuzz
