#pragma once

#include "tasks/detect/options.h"

// The options for R-FCN's anchors, proposals and RoI sampling.
namespace candor::detect::opt {

// clang-format off
inline constexpr TextOption kAnchorScales{{.name = "anchor-scales", .help = "anchors' sides in 16s of pixels, as 8,16,32; else fitted to the boxes"}};
inline constexpr TextOption kAnchorRatios{{.name = "anchor-ratios", .help = "their heights over their widths, as 0.5,1,2; else fitted too"}};
inline constexpr Option<double> kMinSize{{.name = "min-size", .help = "the least side of a proposal, in the image's own pixels; else fitted too"}};
inline constexpr Option<int64_t> kRegions{{.name = "regions", .help = "regions of an image that count in the loss; else 128", .least = 1, .most = 1e5}};
inline constexpr Option<double> kFgFraction{{.name = "fg-fraction", .help = "the most of them that are objects; else 0.25", .most = 1}};
inline constexpr Option<double> kFgOverlap{{.name = "fg-overlap", .help = "the IoU from which a region is an object; else 0.5", .most = 1}};
inline constexpr Option<double> kBgOverlap{{.name = "bg-overlap", .help = "the IoU below which it is background; else 0.5", .most = 1}};
inline constexpr Option<double> kBgLeastOverlap{{.name = "bg-least-overlap", .help = "the least IoU of sampled background; else 0.1, or 0 with --ohem", .most = 1}};
inline constexpr Option<int64_t> kRpnAnchors{{.name = "rpn-anchors", .help = "anchors of an image that count in the loss; else 256", .least = 1, .most = 1e5}};
inline constexpr Option<double> kRpnFgFraction{{.name = "rpn-fg-fraction", .help = "the most of them that are objects; else 0.5", .most = 1}};
inline constexpr Option<double> kRpnFgOverlap{{.name = "rpn-fg-overlap", .help = "the IoU from which an anchor is an object; else 0.7", .most = 1}};
inline constexpr Option<double> kRpnBgOverlap{{.name = "rpn-bg-overlap", .help = "the IoU below which it is background; else 0.3", .most = 1}};
inline constexpr Option<int64_t> kRpnCandidates{{.name = "rpn-candidates", .help = "the best anchors that go into suppression; else 6000", .least = 1, .most = 1e6}};
inline constexpr Option<double> kRpnNms{{.name = "rpn-nms", .help = "the IoU above which a proposal is suppressed; else 0.7", .most = 1}};
inline constexpr Option<int64_t> kRpnProposals{{.name = "rpn-proposals", .help = "proposals that are kept; else 300, or twice the most objects in an image", .least = 1, .most = 1e5}};
inline constexpr Option<int64_t> kTestRpnCandidates{{.name = "test-rpn-candidates", .help = "these four differ from the above outside training", .least = 1, .most = 1e6}};
inline constexpr Option<double> kTestRpnNms{{.name = "test-rpn-nms", .help = "else --rpn-nms", .most = 1}};
inline constexpr Option<int64_t> kTestRpnProposals{{.name = "test-rpn-proposals", .help = "else --rpn-proposals", .least = 1, .most = 1e5}};
inline constexpr Option<double> kTestMinSize{{.name = "test-min-size", .help = "else --min-size"}};
// clang-format on

}  // namespace candor::detect::opt
