#pragma once

#include "config/option.h"

namespace candor::doctor::opt {

// clang-format off
inline constexpr TextOption kDevice{{.name = "device", .help = "try only cpu, cuda or cuda:N"}};
inline constexpr TextOption kPrecision{{.name = "precision", .help = "try only this one", .choices = "fp32|bf16"}};
inline constexpr TextOption kKernel{{.name = "kernel", .help = "try only the kernel of this name"}};
inline constexpr Option<int64_t> kThreads{{.name = "threads", .help = "threads that compute; else one a core", .least = 1, .most = 1024}};
inline constexpr Option<int64_t> kSeed{{.name = "seed", .help = "of the random shapes", .fallback = "1", .most = 9e18}};
inline constexpr Option<bool> kJson{{.name = "json", .help = "print one JSON object on standard output"}};
// clang-format on

}  // namespace candor::doctor::opt
