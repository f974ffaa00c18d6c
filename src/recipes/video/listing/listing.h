#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diag/finding.h"
#include "media/frames.h"

// Which clips there are, where, and of which class. Nothing here decodes a clip.
namespace candor::video {

enum class Subset : std::uint8_t { Training, Validation, Testing, Unassigned };

constexpr int64_t kNoLabel = -1;

// The part of a clip that its label is about.
struct Segment {
  double begin = 0;  // frames from 0, or seconds
  double end = 0;    // excluded
  bool in_seconds = false;
  Origin origin;
  bool is_of_table = false;  // its times come from the columns of a CSV file
  bool may_be_cut = false;   // the file may hold just this part of a longer video, as Kinetics' files do
};

struct ListedClip {
  std::string id;    // as the old tool's result files key it
  std::string name;  // for messages: "wave/clip_07"
  Origin origin;     // the line that lists it, or else its file; `sample` is the name
  media::ClipFile file;
  Subset subset = Subset::Unassigned;
  int64_t label = kNoLabel;  // a position in Listing::classes; only Testing clips may lack one
  std::optional<Segment> segment;
  std::string source;  // the video that it was cut from, if its name tells; else empty
};

struct Listing {
  std::vector<Sourced<std::string>> classes;  // empty and repeated names are kept: dropping one would shift labels
  std::vector<ListedClip> clips;              // those that were found and whose label is known
  std::vector<int64_t> listed_per_class;      // before any clip was left out
  // Training and validation clips that the annotations name, found or not.
  int64_t listed_training = 0;
  int64_t listed_validation = 0;
  bool has_labelled_tests = false;  // whether or not they were asked for
};

struct ListingRequest {
  std::optional<Sourced<Path>> video_path;  // may be absent if the annotations give each clip's path
  std::optional<Sourced<Path>> annotation_path;
  std::optional<Sourced<int64_t>> split;
  std::optional<Sourced<std::string>> file_type;  // "jpg", "hdf5" or "video": which to take if a clip is there twice
  bool flow = false;
  bool with_testing = false;  // else Testing clips are not looked for, and not returned
  bool skip_bad = false;
};

// Reports every fault and carries on. It does not judge the classes (empty or repeated names, no clips),
// nor clips that are listed twice: those are returned twice.
Listing list_clips(const ListingRequest& request, Findings& findings);

// The clips that an input of `predict` names: a video, an HDF5 file, a folder of frames, or every clip below a folder.
// Each is named by its path. Throws Fault: file-missing or no-samples.
std::vector<ListedClip> clips_at(const Path& input, bool flow);

}  // namespace candor::video
