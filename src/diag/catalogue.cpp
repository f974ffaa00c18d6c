#include "diag/catalogue.h"

#include <algorithm>
#include <array>
#include <map>

namespace candor {
namespace {

constexpr auto kCatalogue = std::to_array<CatalogueEntry>({
    {Code::Usage, "usage", Severity::Error},
    {Code::InternalError, "internal-error", Severity::Error},
    {Code::FeatureMissing, "feature-missing", Severity::Error},
    {Code::Interrupted, "interrupted", Severity::Warning},
    {Code::FlagConflict, "flag-conflict", Severity::Error},
    {Code::FlagNoEffect, "flag-no-effect", Severity::Note},
    {Code::DefaultsChosen, "defaults-chosen", Severity::Note},
    {Code::FileMissing, "file-missing", Severity::Error},
    {Code::FileUnreadable, "file-unreadable", Severity::Error},
    {Code::FileMalformed, "file-malformed", Severity::Error},
    {Code::FileIgnored, "file-ignored", Severity::Note},
    {Code::FormatTooNew, "format-too-new", Severity::Error},
    {Code::WriteFailed, "write-failed", Severity::Error},
    {Code::DownloadFailed, "download-failed", Severity::Error},
    {Code::NoSamples, "no-samples", Severity::Error},
    {Code::SampleMissing, "sample-missing", Severity::Error},
    {Code::SampleUnreadable, "sample-unreadable", Severity::Error},
    {Code::SampleTruncated, "sample-truncated", Severity::Error},
    {Code::SampleAmbiguous, "sample-ambiguous", Severity::Error},
    {Code::SampleDuplicate, "sample-duplicate", Severity::Warning},
    {Code::SampleUnlisted, "sample-unlisted", Severity::Note},
    {Code::FramesMissing, "frames-missing", Severity::Error},
    {Code::SegmentOutOfRange, "segment-out-of-range", Severity::Error},
    {Code::LabelOutOfRange, "label-out-of-range", Severity::Error},
    {Code::LabelUnknown, "label-unknown", Severity::Error},
    {Code::LabelConflict, "label-conflict", Severity::Warning},
    {Code::ClassNameEmpty, "class-name-empty", Severity::Error},
    {Code::ClassDuplicate, "class-duplicate", Severity::Error},
    {Code::ClassEmpty, "class-empty", Severity::Warning},
    {Code::ClassCountMismatch, "class-count-mismatch", Severity::Warning},
    {Code::SingleClass, "single-class", Severity::Error},
    {Code::SampleUnpaired, "sample-unpaired", Severity::Error},
    {Code::SampleNonFinite, "sample-non-finite", Severity::Error},
    {Code::SamplesLeftOut, "samples-left-out", Severity::Warning},
    {Code::ChannelMismatch, "channel-mismatch", Severity::Error},
    {Code::MaskSizeMismatch, "mask-size-mismatch", Severity::Error},
    {Code::MaskSmeared, "mask-smeared", Severity::Error},
    {Code::MaskSwapped, "mask-swapped", Severity::Error},
    {Code::EncodingUnknown, "encoding-unknown", Severity::Error},
    {Code::UtteranceEmpty, "utterance-empty", Severity::Note},
    {Code::TextCut, "text-cut", Severity::Note},
    {Code::WordsUnknown, "words-unknown", Severity::Note},
    {Code::SameReply, "same-reply", Severity::Warning},
    {Code::ReplyRepeats, "reply-repeats", Severity::Warning},
    {Code::SplitLeak, "split-leak", Severity::Warning},
    {Code::SplitBySample, "split-by-sample", Severity::Warning},
    {Code::NoValidation, "no-validation", Severity::Warning},
    {Code::WeightsMismatch, "weights-mismatch", Severity::Error},
    {Code::WeightsNonFinite, "weights-non-finite", Severity::Error},
    {Code::WeightsAdapted, "weights-adapted", Severity::Note},
    {Code::PixelScaleMismatch, "pixel-scale-mismatch", Severity::Warning},
    {Code::InputTooSmall, "input-too-small", Severity::Error},
    {Code::BatchTooSmall, "batch-too-small", Severity::Error},
    {Code::OutOfMemory, "out-of-memory", Severity::Error},
    {Code::DeviceUnavailable, "device-unavailable", Severity::Error},
    {Code::PrecisionEmulated, "precision-emulated", Severity::Note},
    {Code::KernelAvoided, "kernel-avoided", Severity::Warning},
    {Code::KernelWrong, "kernel-wrong", Severity::Error},
    {Code::VersionSkew, "version-skew", Severity::Error},
    {Code::DriverTooOld, "driver-too-old", Severity::Error},
    {Code::GpuUnsupported, "gpu-unsupported", Severity::Error},
    {Code::GpuUnused, "gpu-unused", Severity::Warning},
    {Code::NonFinite, "non-finite", Severity::Error},
    {Code::BelowBaseline, "below-baseline", Severity::Warning},
    {Code::RunExists, "run-exists", Severity::Error},
    {Code::RunLocked, "run-locked", Severity::Error},
    {Code::ResumeMismatch, "resume-mismatch", Severity::Error},
    {Code::ResumeInexact, "resume-inexact", Severity::Warning},
    {Code::CheckpointDamaged, "checkpoint-damaged", Severity::Error},
});

consteval bool rows_follow_the_enum() {
  for (size_t i = 0; i < kCatalogue.size(); ++i) {
    if (static_cast<size_t>(kCatalogue.at(i).code) != i) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

}  // namespace

std::span<const CatalogueEntry> catalogue() { return kCatalogue; }

const CatalogueEntry& entry_of(Code code) { return kCatalogue.at(static_cast<size_t>(code)); }

std::optional<Code> code_named(std::string_view name) {
  const auto* found = std::ranges::find(kCatalogue, name, &CatalogueEntry::name);
  return found == kCatalogue.end() ? std::nullopt : std::optional(found->code);
}

std::string_view page_of(Code code) {
  static const std::map<std::string_view, std::string_view> pages = {
#include "pages.inc"
  };
  return pages.at(entry_of(code).name);
}

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kNames = {"error", "warning", "note"};
  return kNames.at(static_cast<size_t>(severity));
}

}  // namespace candor
