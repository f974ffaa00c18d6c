#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/readers/clips/disk.h"

// The clips that a folder holds, and which form of each to take.
namespace candor::classify {

struct StoredClip {
  Path path;
  Form form = Form::Video;
  std::string stem;
  std::string passed_over;   // the file name of another form of this clip, which is not used
  bool shares_stem = false;  // with another clip of the same form
};

struct Contents {
  std::vector<StoredClip> clips;  // by name
  std::vector<Path> subfolders;   // those that hold no frames
  std::vector<Path> other_files;
};

// The form that --file-type or flow input asks for.
std::optional<Form> form_asked_for(const ListingRequest& request);

// Picks the best form among `forms`, the items of `folder` that share a stem: `wanted`, or else video, frames or HDF5.
std::vector<StoredClip> best_of(Disk& disk, const Folder& folder, std::span<Item* const> forms,
                                std::optional<Form> wanted);

// Returns the folder's contents that no list has claimed.
Contents contents_of(Disk& disk, Folder& folder, std::optional<Form> wanted);
// Like contents_of(), but `levels` deep. The result's `subfolders` are those that are empty or cannot be listed.
Contents contents_below(Disk& disk, Folder& folder, std::optional<Form> wanted, int levels);

media::ClipFile file_of(const StoredClip& stored, bool flow);
// Sets the clip's file. Reports a clip that is stored in several forms, or in one that cannot hold flow.
void assign_file(ListedClip& clip, const StoredClip& stored, const ListingRequest& request, Findings& findings);

}  // namespace candor::classify
