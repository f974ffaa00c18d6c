#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/sample.h"
#include "diag/finding.h"
#include "media/frames.h"

// Lists the clips with their files and classes. Nothing here decodes a clip.
namespace candor::classify {

constexpr int64_t kNoLabel = -1;

// The part of a clip that its label applies to.
struct Segment {
  double begin = 0;  // frames from 0, or seconds
  double end = 0;    // exclusive
  bool in_seconds = false;
  Origin origin;
  bool is_of_table = false;  // its times come from the columns of a CSV file
  bool may_be_cut = false;   // the file may hold just this part of a longer video, as Kinetics' files do
};

// A clip, or an image, which is a clip of one frame. Its group is its source video, if its name gives one.
struct ListedClip : Sample {
  std::string id;  // its key in the old tool's result files
  media::ClipFile file;
  int64_t label = kNoLabel;  // an index into Listing::classes; only test clips may lack one
  std::optional<Segment> segment;
};

struct Listing {
  std::vector<Sourced<std::string>> classes;  // empty and repeated names are kept: dropping one would shift labels
  std::vector<ListedClip> clips;              // those that were found and whose label is known
  std::vector<int64_t> listed_per_class;      // counted before any clip is dropped
  // The numbers of training and validation clips that the annotations name, found or not.
  int64_t listed_training = 0;
  int64_t listed_validation = 0;
  bool is_from_lists = false;
  bool has_labelled_tests = false;  // whether or not they were asked for
};

struct ListingRequest {
  std::optional<Sourced<Path>> video_path;  // may be absent if the annotations give each clip's path
  std::optional<Sourced<Path>> annotation_path;
  std::optional<Sourced<int64_t>> split;
  std::optional<Sourced<std::string>> file_type;  // "jpg", "hdf5" or "video": preferred if a clip is stored twice
  bool flow = false;
  bool with_testing = false;  // if false, test clips are neither looked for nor returned
  bool skip_bad = false;
};

// Reports every error and carries on. It does not check the classes for empty or repeated names or for having no clips.
// A clip that is listed twice is returned twice.
Listing list_clips(const ListingRequest& request, Findings& findings);

// Lists the clips that an input of `predict` names: a video, an HDF5 file, a folder of frames, or every clip below a
// folder. Each is named by its path. Throws Fault: file-missing or no-samples.
std::vector<ListedClip> clips_at(const Path& input, bool flow);

// The part of list_clips() for data with no annotations: CLASS/CLIP, or train/CLASS/CLIP beside val/CLASS/CLIP. It
// fills in the classes and the clips, but not the counts. Throws Fault: file-missing, file-unreadable or no-samples.
Listing read_class_folders(const ListingRequest& request, Findings& findings);

}  // namespace candor::classify
