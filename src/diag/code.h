#pragma once

#include <cstdint>

namespace candor {

enum class Severity : std::uint8_t { Error, Warning, Note };

// Each code has a row in catalogue.cpp, a page in docs/findings, and a scenario in tests/findings.
enum class Code : std::uint8_t {
  // The program
  Usage,
  InternalError,
  FeatureMissing,
  Interrupted,
  // Flags
  FlagConflict,
  FlagNoEffect,
  DefaultsChosen,
  LayoutUnknown,
  // Files
  FileMissing,
  FileUnreadable,
  FileMalformed,
  FileIgnored,
  FormatTooNew,
  LimitExceeded,
  WriteFailed,
  DownloadFailed,
  // Samples
  NoSamples,
  SampleMissing,
  SampleUnreadable,
  SampleTruncated,
  SampleAmbiguous,
  SampleDuplicate,
  SampleUnlisted,
  SampleChanged,
  FramesMissing,
  SegmentOutOfRange,
  // Labels
  LabelOutOfRange,
  LabelUnknown,
  LabelConflict,
  ClassNameEmpty,
  ClassDuplicate,
  ClassEmpty,
  ClassCountMismatch,
  SingleClass,
  // Images and masks
  SampleUnpaired,
  SampleNonFinite,
  SamplesLeftOut,
  ChannelMismatch,
  MaskSizeMismatch,
  MaskSmeared,
  MaskSwapped,
  // Text
  EncodingUnknown,
  UtteranceEmpty,
  TextCut,
  WordsUnknown,
  SameReply,
  ReplyRepeats,
  // Splits
  SplitLeak,
  SplitBySample,
  NoValidation,
  // Weights
  WeightsMismatch,
  WeightsNonFinite,
  WeightsAdapted,
  PixelScaleMismatch,
  ExportUnsupported,
  // The model on this machine
  InputTooSmall,
  BatchTooSmall,
  OutOfMemory,
  DeviceUnavailable,
  PrecisionEmulated,
  KernelAvoided,
  KernelWrong,
  VersionSkew,
  DriverTooOld,
  GpuUnsupported,
  GpuUnused,
  // Training
  NonFinite,
  Diverged,
  BelowBaseline,
  RunExists,
  RunLocked,
  ResumeMismatch,
  ResumeInexact,
  CheckpointDamaged,
  LayerDead,
  // Several processes
  RankMismatch,
  RankLost,
  // Nets and solvers
  FieldUnknown,
  FieldInvalid,
  FieldIgnored,
  LayerUnsupported,
  BlobUnknown,
  BlobDuplicate,
  ShapeMismatch,
  AxesReversed,
  StartsAtZero,
  WeightsUnused,
  TestCoverage,
  TestRandom,
  // Boxes
  BoxInvalid,
  ImageSizeMismatch,
  ClassSimilar,
  NoObjects,
  NoProposals,
  ObjectsUnmatched,
  // Programs under the guard
  GuardUnavailable,
  GuardLimited,
  ProgramFailed,
  IndexOutOfRange,
  ProbabilityOutOfRange,
  EmptyTensor,
  AxisSqueezed,
  DtypeMismatch,
  InPlaceWrite,
  GraphReused,
  SampleMismatch,
  LossBroadcast,
  SoftmaxTwice,
  SoftmaxAxis,
  LogMissing,
  TargetsIgnored,
  GradientsNotCleared,
  NoGradient,
  NoUpdate,
  MemoryGrowth,
};

}  // namespace candor
