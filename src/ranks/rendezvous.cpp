#include "ranks/rendezvous.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <list>
#include <random>

#include "diag/phrases.h"
#include "diag/progress.h"
#include "formats/digest.h"
#include "formats/json.h"
#include "ranks/children.h"

namespace candor::ranks {
namespace {

constexpr int kRendezvousMilliseconds = 20;

Json greeting_of(const Placement& placement, const Terms& terms, const std::string& token) {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof(cores), &cores);
  return {{"token", token},
          {"rank", placement.rank},
          {"count", placement.count},
          {"build", terms.build},
          {"machine", machine_name()},
          {"cores", Digest().add(machine_name()).add({reinterpret_cast<const char*>(&cores), sizeof(cores)}).hex()}};
}

void require_fitting(const Json& greeting, const std::vector<Json>& greetings) {
  const int rank = greeting.at("rank");
  const auto refuse = [&](std::string cause, std::string fix) {
    throw Fault({.code = Code::RankMismatch,
                 .where = {.rank = rank},
                 .message = fmt::format("rank {} on '{}' cannot join this run", rank, greeting.value("machine", "")),
                 .cause = std::move(cause),
                 .fix = std::move(fix)});
  };
  const Json& first = greetings.front();
  if (greeting.at("build") != first.at("build"))
    refuse(fmt::format("it is {}, and rank 0 is {}", greeting.value("build", ""), first.value("build", "")),
           "install the same version on all machines");
  if (greeting.at("count") != first.at("count"))
    refuse(fmt::format("it counts {} ranks, and rank 0 counts {}", greeting.value("count", 0), greetings.size()),
           "give the launcher the same numbers on all machines");
  if (!greetings.at(rank).is_null()) refuse("another process has that rank", "give each machine its own --node-rank");
}

void throw_if_rank_missing(const std::vector<Json>& greetings, const Terms& terms, const Stopwatch& waited) {
  std::vector<int> absent;
  for (int rank = 0; rank < std::ssize(greetings); ++rank) {
    if (!greetings[rank].is_null()) continue;
    absent.push_back(rank);
    if (const std::string end = end_of_child(rank); !end.empty())
      throw Fault({.code = Code::RankLost,
                   .where = {.rank = rank},
                   .message = fmt::format("rank {} ended before it joined the run", rank),
                   .cause = "it " + end,
                   .fix = "see what it printed above, or lower --nproc"});
  }
  if (absent.empty() || waited.seconds() < terms.timeout_seconds) return;
  throw Fault({.code = Code::RankLost,
               .where = {.rank = absent.front()},
               .message = fmt::format("{} {} of {} did not join within {}", absent.size() == 1 ? "rank" : "ranks",
                                      fmt::join(absent, ", "), greetings.size(), duration_text(terms.timeout_seconds)),
               .fix = "see that each is started, and that no firewall keeps it from the ports of rank 0"});
}

void welcome_all(Roster& roster, const std::vector<Json>& greetings) {
  roster.address = roster.wires.back().socket().address();
  for (const Wire& wire : roster.wires) {
    if (wire.is_open() && !is_loopback(wire.socket().address())) roster.address = wire.socket().address();
  }
  for (const Json& greeting : greetings) roster.machines.push_back(greeting.at("machine"));
  const auto sharing = [&](size_t rank, const char* key) {
    const auto shares = [&](const Json& other) { return other.at(key) == greetings[rank].at(key); };
    return static_cast<int>(std::ranges::count_if(greetings, shares));
  };
  roster.count_on_machine = sharing(0, "machine");
  roster.count_on_cores = sharing(0, "cores");
  for (size_t rank = 1; rank < greetings.size(); ++rank) {
    roster.wires[rank].send({{"address", roster.address},
                             {"machines", roster.machines},
                             {"on_machine", sharing(rank, "machine")},
                             {"on_cores", sharing(rank, "cores")}});
  }
}

Roster receive_all(const Placement& placement, const Terms& terms, const StoreKey& board) {
  std::random_device random;
  Roster roster{.wires = std::vector<Wire>(placement.count),
                .token = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random())};
  const Socket listener = listen_on(placement.is_on_one_machine);
  board.write(json_text({{"port", listener.port()}, {"token", roster.token}}));
  std::vector<Json> greetings(placement.count);
  greetings[0] = greeting_of(placement, terms, roster.token);
  std::list<Wire> strangers;
  try {
    for (const Stopwatch waited; std::ranges::any_of(greetings, &Json::is_null);) {
      terms.while_waiting();
      wait_for_any({listener.descriptor()}, kRendezvousMilliseconds);
      while (std::optional<Wire> wire = accept_from(listener)) strangers.push_back(std::move(*wire));
      for (Wire& wire : strangers) {
        for (const Json& greeting : wire.receive()) {
          const bool is_ours = greeting.value("token", Json()) == roster.token;
          if (is_ours) require_fitting(greeting, greetings);
          Wire taken = std::exchange(wire, Wire());
          if (!is_ours) break;
          greetings[greeting.at("rank")] = greeting;
          roster.wires[greeting.at("rank")] = std::move(taken);
        }
      }
      strangers.remove_if([](const Wire& wire) { return !wire.is_open(); });
      throw_if_rank_missing(greetings, terms, waited);
    }
  } catch (const Fault&) {
    for (Wire& wire : strangers) wire.send({{"end", 1}});
    for (Wire& wire : roster.wires) wire.send({{"end", 1}});
    throw;
  }
  welcome_all(roster, greetings);
  return roster;
}

Roster report_to_first(const Placement& placement, const Terms& terms, const StoreKey& board) {
  Roster roster{.wires = std::vector<Wire>(1)};
  Wire& wire = roster.wires.front();
  await_first(placement, terms, [&] {
    // After a restart, the store may still hold the previous attempt's port, which is closed.
    if (const Json notice = wire.is_open() ? Json() : Json::parse(board.read(), nullptr, false); notice.is_object()) {
      roster.token = notice.at("token");
      wire =
          Wire::connect(placement.is_on_one_machine ? "127.0.0.1" : placement.host, notice.at("port")).value_or(Wire());
      wire.send(greeting_of(placement, terms, roster.token));
    }
    for (const Json& reply : wire.receive()) {
      if (reply.contains("end")) std::_Exit(reply.at("end"));
      if (!reply.contains("machines")) continue;
      // Rank 0's host name may resolve to a loopback address there, which other machines can't reach.
      const std::string own = wire.socket().address();
      roster.address = is_loopback(own) ? reply.at("address").get<std::string>() : own;
      roster.machines = reply.at("machines").get<std::vector<std::string>>();
      roster.count_on_machine = reply.at("on_machine");
      roster.count_on_cores = reply.at("on_cores");
    }
    return !roster.machines.empty();
  });
  return roster;
}

}  // namespace

std::string machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void await_first(const Placement& placement, const Terms& terms, const std::function<bool()>& is_there) {
  // Wait a little longer than rank 0 does, since only rank 0 can report who is missing.
  for (const Stopwatch waited; waited.seconds() < terms.timeout_seconds + 5;
       wait_for_any({}, kRendezvousMilliseconds)) {
    terms.while_waiting();
    if (is_there()) return;
  }
  throw Fault(
      {.code = Code::RankLost,
       .where = {.rank = 0},
       .message = fmt::format("rank {} could not reach rank 0{} within {}", placement.rank,
                              placement.host.empty() ? "" : fmt::format(" at {}:{}", placement.host, placement.port),
                              duration_text(terms.timeout_seconds)),
       .fix = "see that it is started, that the address is its machine's, and that no firewall is between them"});
}

Roster rendezvous(const Placement& placement, const Terms& terms, const StoreKey& board) {
  return placement.rank == 0 ? receive_all(placement, terms, board) : report_to_first(placement, terms, board);
}

}  // namespace candor::ranks
