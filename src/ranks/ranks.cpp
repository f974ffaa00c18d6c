#include "ranks/ranks.h"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <csignal>

#include "formats/json.h"
#include "ranks/children.h"
#include "ranks/membership.h"

namespace candor::ranks {
namespace {

Placement own_placement;
Watchdog* own_watch = nullptr;  // never destroyed

// Values are sent as CBOR, which unlike JSON text preserves NaN and file names that are not UTF-8.
std::vector<Json> gather_values(const Json& own) {
  std::string bytes;
  Json::to_cbor(own, bytes);
  std::vector<Json> values;
  for (const std::string& other : gather_bytes(bytes)) values.push_back(Json::from_cbor(other));
  return values;
}

}  // namespace

void join(const Placement& placement, const Terms& terms) {
  const bool is_child = placement.store_descriptor >= 0 && placement.rank > 0;
  if (is_child) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int number : {SIGINT, SIGHUP}) std::signal(number, SIG_IGN);  // the terminal sends them to rank 0 too
  }
  try {
    own_watch = new Watchdog(rendezvous(placement, terms, open_store(placement, terms)), placement, terms);
  } catch (...) {
    reap_children();
    throw;
  }
  own_placement = placement;
  if (is_child) ::prctl(PR_SET_PDEATHSIG, 0);  // from here on, the watchdog reports rank 0's death
  open_groups(placement, own_watch->roster());
}

Watchdog& watch() { return *own_watch; }

int rank() { return own_placement.rank; }
int count() { return own_placement.count; }
const Placement& placement() { return own_placement; }
int count_on_machine() { return count() == 1 ? 1 : watch().roster().count_on_machine; }
int count_on_cores() { return count() == 1 ? 1 : watch().roster().count_on_cores; }

void check_in() {
  if (count() > 1) watch().check_in();
}

std::vector<Json> gather(std::string_view purpose, const Json& own) {
  if (count() == 1) return std::vector<Json>(1, own);
  std::vector<Json> values = gather_values(Json::array({purpose, own}));
  const std::string first = values.front().at(0);
  for (int other = 0; other < count(); ++other) {
    if (const std::string theirs = values[other].at(0); theirs != first)
      throw Fault({.code = Code::RankMismatch,
                   .where = {.rank = other},
                   .message = fmt::format("rank {} has other work to do than rank 0", other),
                   .cause = fmt::format("it is {}, while rank 0 is {}", theirs, first),
                   .fix = "give all ranks the same command and the same data"});
    values[other] = Json(std::move(values[other].at(1)));
  }
  return values;
}

Json from_first(const std::function<Json()>& make) {
  return std::move(gather("hearing from rank 0", is_first() ? make() : Json()).front());
}

void report_and_exit(const std::optional<Finding>& fault) { watch().report_and_exit(fault); }

void dismiss(int status) {
  if (count() > 1) watch().dismiss(status);
}

}  // namespace candor::ranks
