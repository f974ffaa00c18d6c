#include "diag/finding.h"
#include "hub/download.h"

namespace candor::hub {

bool can_download() { return false; }

Reply download(const Request& request, const DownloadProgress& /*progress*/) {
  throw Fault({.code = Code::FeatureMissing,
               .where = request.origin,
               .message = "this build of candor cannot download weights",
               .cause = "it was built without libcurl or OpenSSL",
               .fix = "download " + request.url + " yourself, and name that file"});
}

}  // namespace candor::hub
