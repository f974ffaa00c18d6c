#include <gtest/gtest.h>

#include "ranks/placement.h"

namespace candor::ranks {
namespace {

TEST(Placement, TakesTheFirstOfSlurmsHosts) {
  EXPECT_EQ(first_host_in("node7"), "node7");
  EXPECT_EQ(first_host_in("node[07-09,12],other"), "node07");
  EXPECT_EQ(first_host_in("a,b[1-2]"), "a");
  EXPECT_EQ(first_host_in("rack[2,4]-gpu[10-11].example"), "rack2-gpu10.example");
}

}  // namespace
}  // namespace candor::ranks
