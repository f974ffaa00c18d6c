#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "ranks/rendezvous.h"

namespace candor::ranks {

// Keeps any rank from waiting for ever. c10d can only time out, and does not say which rank caused it. So each rank
// sends heartbeats with its progress to rank 0 over a separate socket, and rank 0 decides which rank is at fault.
//
// The watchdog has its own thread, and lives as long as the process.
class Watchdog {
 public:
  Watchdog(Roster roster, const Placement& placement, Terms terms);

  [[nodiscard]] const Roster& roster() const { return roster_; }

  // Notes progress, and throws Fault if a rank is lost.
  void check_in();
  // Records that this rank has begun a collective, and returns its sequence number.
  int64_t arrive();
  // Blocks until `is_done`, which is checked at each wake(). Throws Fault if collective `arrival` can never finish.
  void await(int64_t arrival, const std::function<bool()>& is_done);
  void wake();

  // A collective that is queued on a GPU blocks the next synchronisation, which can't be interrupted. So this rank
  // counts as waiting until `is_done`. If the collective can never finish, the watchdog calls `abort`.
  struct Queued {
    int64_t arrival = 0;
    std::function<bool()> is_done;
    std::function<void()> abort;
  };
  void note_queued(Queued collective);
  // Blocks until all queued collectives finish. Throws Fault if one never can; the GPU's later results are invalid.
  void await_queued();
  // Call this when a collective fails. It waits briefly for a lost rank to blame, and else throws a Fault with `cause`.
  [[noreturn]] void blame(const std::string& cause);

  [[noreturn]] void report_and_exit(const std::optional<Finding>& fault);
  [[noreturn]] void dismiss(int status);

 private:
  struct Peer {
    double silent_seconds = 0;
    double seconds_awaited = 0;  // how long it has kept another rank waiting without making progress
    int64_t progress = 0;
    bool is_waiting = false;
  };
  struct ExitReport {
    Finding fault;
    int64_t arrivals = 0;
  };

  void keep_watch();
  bool is_held_up();
  [[nodiscard]] bool can_never_end(int64_t arrival) const;
  void listen_to_others(double seconds);
  void judge_others(double seconds);
  void listen_to_first(double seconds);
  void lose(int rank, std::string_view how, std::string cause);
  [[noreturn]] void throw_loss();
  [[noreturn]] void end_all(int status);

  Roster roster_;
  Placement placement_;
  Terms terms_;
  double most_silent_seconds_;
  std::atomic<int64_t> progress_ = 0;

  std::mutex mutex_;  // guards the connections and all members below
  std::condition_variable changed_;
  int64_t arrivals_ = 0;
  bool is_waiting_ = false;
  std::deque<Queued> queued_;
  bool has_aborted_ = false;
  std::vector<Peer> peers_;
  std::optional<ExitReport> exit_report_;  // the earliest fault that another rank has reported
  std::optional<Finding> loss_;
  double seconds_since_loss_ = 0;
  bool main_thread_knows_ = false;
};

}  // namespace candor::ranks
