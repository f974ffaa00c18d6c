#pragma once

#include "data/dialogues/options.h"

namespace candor::generate::opt {

// The options that decide how a reply is generated.

// clang-format off
inline constexpr Option<int64_t> kBeamSize{{.name = "beam-size", .help = "predict: follow this many replies at once, and give the likeliest", .fallback = "1", .least = 1, .most = 1000, .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr Option<double> kTemperature{{.name = "temperature", .help = "predict: draw each word at random, by --seed; 1 is as the model expects, and less is tamer", .most = 1000, .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr Option<int64_t> kTopK{{.name = "top-k", .help = "predict: draw from the N likeliest words", .least = 1, .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr Option<double> kTopP{{.name = "top-p", .help = "predict: draw from the likeliest words that make up this share", .most = 1, .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr Option<bool> kNoUnknown{{.name = "no-unknown", .help = "predict: never reply with <unknown>", .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr Option<bool> kDebug{{.name = "debug", .help = "predict: show the four likeliest words at each step", .role = OptionRole::Command, .is_for_predict = true}};
// clang-format on

}  // namespace candor::generate::opt
