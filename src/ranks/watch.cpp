#include "ranks/watch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "diag/phrases.h"
#include "diag/progress.h"
#include "formats/finding_json.h"
#include "formats/json.h"
#include "ranks/children.h"

namespace candor::ranks {
namespace {

constexpr int kWatchMilliseconds = 100;
constexpr double kSecondsBetweenBeats = 0.2;
constexpr double kMostSilentSeconds = 60;
constexpr auto kTimeToFindCulprit = std::chrono::seconds(3);
constexpr double kSecondsToLeave = 2;

std::vector<int> open_descriptors(const std::vector<Wire>& wires) {
  std::vector<int> descriptors;
  for (const Wire& wire : wires) {
    if (wire.is_open()) descriptors.push_back(wire.socket().descriptor());
  }
  return descriptors;
}

}  // namespace

Watchdog::Watchdog(Roster roster, const Placement& placement, Terms terms)
    : roster_(std::move(roster)),
      placement_(placement),
      terms_(std::move(terms)),
      most_silent_seconds_(std::min(kMostSilentSeconds, terms_.timeout_seconds)),
      peers_(roster_.wires.size()) {
  std::thread([this] { keep_watch(); }).detach();
}

void Watchdog::keep_watch() {
  std::unique_lock lock(mutex_);
  for (Stopwatch since_beat;;) {
    const std::vector<int> descriptors = open_descriptors(roster_.wires);
    const Stopwatch round;
    lock.unlock();
    wait_for_any(descriptors, kWatchMilliseconds);
    lock.lock();
    // The interval is capped, so that no rank is blamed for a time when the whole job was suspended.
    const double seconds = std::min(round.seconds(), 1.0);
    if (since_beat.seconds() > kSecondsBetweenBeats) {
      since_beat = {};
      for (Wire& wire : roster_.wires) wire.send({{"progress", progress_.load()}, {"waiting", is_held_up()}});
    }
    if (loss_) seconds_since_loss_ += seconds;
    if (is_held_up() && !queued_.empty() && can_never_end(queued_.front().arrival)) {
      has_aborted_ = true;
      const auto abort = std::exchange(queued_, {}).front().abort;
      std::thread(abort).detach();  // it may block, and the watchdog must keep running
    }
    if (placement_.rank > 0) {
      listen_to_first(seconds);
    } else if (!loss_) {
      listen_to_others(seconds);
      judge_others(seconds);
    } else if (!main_thread_knows_ && (loss_->where.rank == 0 || seconds_since_loss_ > kMostSilentSeconds)) {
      terms_.report_fatal(*loss_);
      end_all(1);
    } else {
      for (Wire& wire : roster_.wires) wire.receive();
    }
  }
}

bool Watchdog::is_held_up() {
  while (!queued_.empty() && queued_.front().is_done()) queued_.pop_front();
  return is_waiting_ || !queued_.empty();
}

// Another rank's fault counts only once it blocks this rank. If all ranks hit the same fault, no single one is blamed.
bool Watchdog::can_never_end(int64_t arrival) const {
  return loss_ || (exit_report_ && arrival > exit_report_->arrivals);
}

void Watchdog::listen_to_others(double seconds) {
  const auto hear = [](Peer& peer, int64_t progress, bool is_waiting) {
    if (std::exchange(peer.progress, progress) != progress) peer.seconds_awaited = 0;
    peer.is_waiting = is_waiting;
    peer.silent_seconds = 0;
  };
  hear(peers_[0], progress_, is_held_up());
  for (int rank = 1; rank < placement_.count; ++rank) {
    peers_[rank].silent_seconds += seconds;
    for (const Json& message : roster_.wires[rank].receive()) {
      if (message.contains("progress")) hear(peers_[rank], message.at("progress"), message.at("waiting"));
      if (!message.contains("fault") || (exit_report_ && exit_report_->arrivals <= message.at("arrivals"))) continue;
      exit_report_ = {finding_from_json(message.at("fault")), message.at("arrivals")};
      if (exit_report_->fault.where.rank < 0) exit_report_->fault.where.rank = rank;
      changed_.notify_all();
    }
  }
}

void Watchdog::judge_others(double seconds) {
  const bool is_any_waiting = std::ranges::any_of(peers_, &Peer::is_waiting);
  const bool are_all_waiting = std::ranges::all_of(peers_, &Peer::is_waiting);
  // A rank that sends no heartbeats is reported as silent, not stalled, since its state is unknown.
  const auto is_stuck = [&](const Peer& peer) {
    return peer.seconds_awaited > terms_.timeout_seconds && peer.silent_seconds < 1;
  };
  for (int rank = 0; rank < placement_.count && !loss_; ++rank) {
    Peer& peer = peers_[rank];
    peer.seconds_awaited = are_all_waiting || (is_any_waiting && !peer.is_waiting) ? peer.seconds_awaited + seconds : 0;
    if (rank > 0 && !roster_.wires[rank].is_open()) {
      const std::string end = end_of_child(rank, 500);
      lose(rank, "has died", end.empty() ? "its connection was closed" : "it " + end);
    } else if (peer.silent_seconds > most_silent_seconds_) {
      lose(rank, fmt::format("has not answered for {}", duration_text(most_silent_seconds_)), "");
    } else if (is_stuck(peer) && !are_all_waiting && !main_thread_knows_) {
      lose(rank, "has stalled",
           fmt::format("its process is alive, but has kept the others waiting for {} and made no progress",
                       duration_text(terms_.timeout_seconds)));
      loss_->fix = "see whether its disk or its device hangs; if a step can take so long, raise --rank-timeout";
    }
  }
  if (loss_ || !std::ranges::all_of(peers_, is_stuck) || !are_all_waiting) return;
  loss_ = {.code = Code::RankLost,
           .message = fmt::format("all ranks have waited for each other for {}", duration_text(terms_.timeout_seconds)),
           .cause = "each of them reaches rank 0, but their tensors do not arrive",
           .fix = "see that all machines reach each other; GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME pick the network"};
  changed_.notify_all();
}

void Watchdog::listen_to_first(double seconds) {
  Wire& wire = roster_.wires.front();
  peers_[0].silent_seconds += seconds;
  for (const Json& message : wire.receive()) {
    peers_[0].silent_seconds = 0;
    if (message.contains("end")) std::_Exit(message.at("end"));
  }
  if (wire.is_open() && peers_[0].silent_seconds <= most_silent_seconds_) return;
  if (wire.is_open()) {
    lose(0, fmt::format("has not answered for {}", duration_text(most_silent_seconds_)), "");
  } else {
    lose(0, "has died", "its connection was closed");
  }
  // Rank 1 reports the loss. Silence may mean a network partition, so then each machine's first rank reports it too.
  const auto first_here = std::ranges::find(roster_.machines, roster_.machines[placement_.rank]);
  if (placement_.rank == 1 || (wire.is_open() && first_here - roster_.machines.begin() == placement_.rank)) {
    terms_.report_fatal(*loss_);
  } else {
    ::sleep(1);  // leaves time for the report, since a launcher kills all ranks when one fails
  }
  std::_Exit(1);
}

void Watchdog::lose(int rank, std::string_view how, std::string cause) {
  loss_ = {.code = Code::RankLost,
           .where = {.rank = rank},
           .message = fmt::format("rank {} on '{}' {}", rank, roster_.machines[rank], how),
           .cause = std::move(cause),
           .fix = "look at that machine and its network, and then run the same command with --resume"};
  changed_.notify_all();
}

void Watchdog::throw_loss() {
  main_thread_knows_ = true;
  is_waiting_ = false;
  throw Fault(loss_ ? *loss_ : exit_report_.value().fault);
}

int64_t Watchdog::arrive() {
  ++progress_;
  const std::scoped_lock lock(mutex_);
  if (has_aborted_) throw_loss();
  return ++arrivals_;
}

void Watchdog::await(int64_t arrival, const std::function<bool()>& is_done) {
  std::unique_lock lock(mutex_);
  is_waiting_ = true;
  while (!is_done()) {
    if (can_never_end(arrival)) throw_loss();
    changed_.wait_for(lock, std::chrono::milliseconds(kWatchMilliseconds));
  }
  is_waiting_ = false;
}

void Watchdog::note_queued(Queued collective) {
  const std::scoped_lock lock(mutex_);
  queued_.push_back(std::move(collective));
}

void Watchdog::await_queued() {
  std::unique_lock lock(mutex_);
  while (is_held_up()) changed_.wait_for(lock, std::chrono::microseconds(50));
  if (has_aborted_) throw_loss();
}

void Watchdog::wake() {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
}

void Watchdog::check_in() {
  ++progress_;
  const std::scoped_lock lock(mutex_);
  if (loss_) throw_loss();
}

void Watchdog::blame(const std::string& cause) {
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, kTimeToFindCulprit, [this] { return loss_.has_value(); })) throw_loss();
  throw Fault({.code = Code::RankLost,
               .message = "the connection between the ranks has failed",
               .cause = cause,
               .fix = "look at the network, and then run the same command with --resume"});
}

void Watchdog::report_and_exit(const std::optional<Finding>& fault) {
  std::unique_lock lock(mutex_);
  if (fault) roster_.wires.front().send({{"fault", finding_json(*fault)}, {"arrivals", arrivals_}});
  is_waiting_ = true;
  lock.unlock();
  while (true) ::pause();
}

void Watchdog::end_all(int status) {
  for (Wire& wire : roster_.wires) wire.send({{"end", status}});
  for (const Stopwatch waited; waited.seconds() < kSecondsToLeave && !open_descriptors(roster_.wires).empty();) {
    wait_for_any(open_descriptors(roster_.wires), kWatchMilliseconds);
    for (Wire& wire : roster_.wires) wire.receive();
  }
  reap_children();
  std::_Exit(status);  // c10d's destructors would wait for work that will never end
}

void Watchdog::dismiss(int status) {
  const std::scoped_lock lock(mutex_);
  end_all(status);
}

}  // namespace candor::ranks
