#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "ranks/roster.h"

namespace candor::ranks {

// Keeps any rank from waiting for ever. c10d can only time out, and can't say for whom; so each rank's watch tells rank
// 0's how far it has come, over wires of their own, and that one decides who is at fault.
//
// It has a thread of its own, and lasts as long as the process.
class Watch {
 public:
  Watch(Roster roster, const Placement& placement, Terms terms);

  [[nodiscard]] const Roster& roster() const { return roster_; }

  void note_progress() { ++progress_; }
  // Counts a collective that this rank has begun, and returns its number.
  int64_t arrive();
  // Blocks until `is_done`, which is asked at each wake(). Throws Fault, if the collective
  // of that number can never end.
  void await(int64_t arrival, const std::function<bool()>& is_done);
  void wake();

  // A collective that is queued on a device holds up whatever next waits for that device, in a call that no one can
  // break off. So until it `is_done`, this rank counts as waiting; and if it can never end, the watch calls `abort`.
  struct Queued {
    int64_t arrival = 0;
    std::function<bool()> is_done;
    std::function<void()> abort;
  };
  void note_queued(Queued collective);
  // Blocks until all of them have ended. Throws Fault if one never can, and what the device has computed since is void.
  void await_queued();
  void throw_if_one_is_lost();
  // For a collective that failed: throws the loss behind it, if one shows soon, or else a finding with that cause.
  [[noreturn]] void blame(const std::string& cause);

  [[noreturn]] void resign(const std::optional<Finding>& fault);
  [[noreturn]] void dismiss(int status);

 private:
  struct Peer {
    double silent_seconds = 0;
    double seconds_awaited = 0;  // while another rank waited, and this one made no progress
    int64_t progress = 0;
    bool is_waiting = false;
  };
  struct Resignation {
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

  std::mutex mutex_;  // guards the wires, and all below
  std::condition_variable changed_;
  int64_t arrivals_ = 0;
  bool is_waiting_ = false;
  std::deque<Queued> queued_;
  bool has_aborted_ = false;
  std::vector<Peer> peers_;
  std::optional<Resignation> resignation_;  // the earliest
  std::optional<Finding> loss_;
  double seconds_since_loss_ = 0;
  bool main_thread_knows_ = false;
};

}  // namespace candor::ranks
