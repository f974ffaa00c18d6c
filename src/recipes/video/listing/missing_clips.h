#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "recipes/video/listing/locator.h"

namespace candor::video {

Path first_path_tried(const Entry& entry, const ListingRequest& request);

// Reports missing clips as one finding for each cause, which it tells from the clips that were found.
class MissingClips {
 public:
  MissingClips(const Annotations& annotations, Locator& locator, std::span<const StoredClip> unlisted)
      : request_(annotations.request), findings_(annotations.findings), locator_(locator), unlisted_(unlisted) {}

  void note_found(const Entry& entry, const Location& location);
  // The one cause of them all is that --video-path should be `better`.
  void blame_root(const Path& better);
  void report(const std::vector<const Entry*>& missing);

 private:
  struct Cause {
    std::string key, message, why, fix;
  };

  // The first clip of a cause words it.
  template <class Describe>
  const Cause& cause(const std::string& key, const Describe& describe);
  const Cause& cause_of(const Entry& entry);
  bool lacks_folder(const Entry& entry);
  const Cause& missing_folder(const Entry& entry);
  // An unlisted clip with the same name anywhere, or with a similar one in the same folder.
  const StoredClip* near_clip(const Entry& entry);

  const ListingRequest& request_;
  Findings& findings_;
  Locator& locator_;
  std::span<const StoredClip> unlisted_;
  std::map<std::string, std::vector<const StoredClip*>> unlisted_in_;  // by the name of their folder
  std::set<Subset> subsets_found_;
  std::set<std::string> labels_found_;
  std::set<std::string> folders_missing_;
  std::map<Subset, int64_t> missing_of_subset_;
  std::map<std::string, Cause> causes_;
  size_t names_guessed_ = 0;
  bool has_class_folders_ = false;
};

}  // namespace candor::video
