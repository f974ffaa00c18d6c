#pragma once

#include "config/option.h"

namespace candor::opt {

// The options that decide how the data of any recipe is read and split.

// clang-format off
inline constexpr Option<double> kValFraction{{.name = "val-fraction", .help = "the share held out when the data names no split", .fallback = "0.2", .most = 0.99}};
inline constexpr Option<bool> kNoVal{{.name = "no-val", .help = "do not validate", .describes_data = true}};
inline constexpr Option<bool> kValidateOnTest{{.name = "validate-on-test", .help = "validate on the test split; chosen when the data has one, and no validation split", .describes_data = true}};
inline constexpr Option<bool> kGroupNearCopies{{.name = "group-near-copies", .help = "keep near copies of a sample on one side of the split; chosen if there are any", .describes_data = true}};
inline constexpr TextOption kEncoding{{.name = "encoding", .help = "of the text files that are not UTF-8, such as CP1252, CP1251, CP932 or GB18030", .role = OptionRole::Running}};
inline constexpr Option<bool> kSkipBad{{.name = "skip-bad", .help = "leave out the samples at fault, with a warning", .role = OptionRole::Running}};
inline constexpr Option<int64_t> kSeed{{.name = "seed", .help = "of every random choice", .fallback = "1", .most = 9e18}};
// clang-format on

}  // namespace candor::opt
