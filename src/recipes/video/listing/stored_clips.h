#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recipes/video/listing/disk.h"

// The clips that a folder holds, and which form of each to take.
namespace candor::video {

struct StoredClip {
  Path path;
  Form form = Form::Video;
  std::string stem;
  std::string passed_over;   // the name of another form of it
  bool shares_stem = false;  // with another clip of the same form
};

struct Contents {
  std::vector<StoredClip> clips;  // by name
  std::vector<Path> subfolders;   // those that hold no frames
  std::vector<Path> other_files;
};

// The form that --file-type or flow input asks for.
std::optional<Form> form_asked_for(const ListingRequest& request);

// Of `forms`, the items in `folder` that have one stem, those of the best form: `wanted`, or else video, frames, HDF5.
std::vector<StoredClip> best_of(Disk& disk, const Folder& folder, std::span<Item* const> forms,
                                std::optional<Form> wanted);

// What no list has claimed.
Contents contents_of(Disk& disk, Folder& folder, std::optional<Form> wanted);
// The same, down to `levels` of subfolders. Its subfolders are those that are empty or cannot be listed.
Contents contents_below(Disk& disk, Folder& folder, std::optional<Form> wanted, int levels);

media::ClipFile file_of(const StoredClip& stored, bool flow);
// Sets the clip's file, and reports a form that was a choice, or that cannot hold flow.
void assign_file(ListedClip& clip, const StoredClip& stored, const ListingRequest& request, Findings& findings);

}  // namespace candor::video
