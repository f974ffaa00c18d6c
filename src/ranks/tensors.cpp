#include "ranks/tensors.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/util/Logging.h>
#include <fmt/format.h>

#include <cstring>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "formats/files.h"
#include "ranks/backends.h"
#include "ranks/membership.h"

namespace candor::ranks {
namespace {

using Group = c10::intrusive_ptr<c10d::Backend>;
using Work = c10::intrusive_ptr<c10d::Work>;

constexpr std::chrono::milliseconds kNever = std::chrono::hours(24 * 7);  // the watch does the timing out
constexpr const char* kNoticeKey = "candor/notice";

struct Groups {
  c10::intrusive_ptr<c10d::Store> store;
  Group small;
  Group large;
  Group nccl;
};

Groups& groups() {
  static auto* const all = new Groups;  // their destructors would wait for the other ranks
  return *all;
}

std::string first_line_of(const std::exception& error) {
  const std::string text = error.what();
  return text.substr(0, text.find('\n'));
}

c10::intrusive_ptr<c10d::Store> network_store(const Placement& placement, const Terms& terms) {
  const bool serves = placement.rank == 0 && !placement.launcher_serves_store;
  // c10d's own wait can't be interrupted, and fills the screen.
  if (!serves) await_first(placement, terms, [&] { return Wire::connect(placement.host, placement.port).has_value(); });
  // It also warns of each address that has no name, which does no harm.
  if (environment_variable("TORCH_CPP_LOG_LEVEL").empty()) FLAGS_caffe2_log_level = c10::GLOG_ERROR;
  try {
    return c10::make_intrusive<c10d::TCPStore>(
        placement.host,
        c10d::TCPStoreOptions{.port = static_cast<uint16_t>(placement.port),
                              .isServer = serves,
                              .waitWorkers = false,
                              .timeout = std::chrono::seconds(static_cast<int64_t>(terms.timeout_seconds) + 30)});
  } catch (const c10::Error& error) {
    throw Fault({.code = Code::RankLost,
                 .message = fmt::format("the ranks cannot meet at {}:{}", placement.host, placement.port),
                 .cause = first_line_of(error),
                 .fix = "name the machine of rank 0, and a port that is free there"});
  }
}

Group gloo_group(const std::string& name, const Placement& placement, const Roster& roster) {
  const std::string interfaces = placement.store_descriptor >= 0 ? "" : environment_variable("GLOO_SOCKET_IFNAME");
  return make_gloo_backend(c10::make_intrusive<c10d::PrefixStore>(name, groups().store), placement.rank,
                           placement.count, interfaces.substr(0, interfaces.find(',')), roster.address, kNever);
}

// All of a GPU's work takes one group, since two of NCCL's can block each other.
c10d::Backend& group_for(const at::Tensor& tensor, const Group& gloo) {
  if (tensor.is_cpu() || nccl_maker() == nullptr) return *gloo;
  Groups& all = groups();
  if (!all.nccl)
    all.nccl = nccl_maker()(c10::make_intrusive<c10d::PrefixStore>("nccl", all.store), rank(), count(), kNever);
  return *all.nccl;
}

void finish(const Work& work) {
  try {
    work->wait();
  } catch (const std::exception& error) {
    watch().blame(first_line_of(error));
  }
}

// NCCL also calls a collective completed that has failed. The watch then finds out whose fault that is.
bool has_succeeded(const Work& work) {
  try {
    return work->isCompleted() && work->exception() == nullptr;
  } catch (const c10::Error&) {
    return true;  // this rank's own device is broken, which its next wait will report
  }
}

// Returns what waits for it.
template <class Begin>
std::function<void()> start(const at::Tensor& tensor, const Group& gloo, const Begin& begin) {
  if (count() == 1) return [] {};
  const int64_t arrival = watch().arrive();
  std::vector<at::Tensor> tensors = {tensor.detach()};
  c10d::Backend& group = group_for(tensor, gloo);
  const Work work = begin(group, tensors);
  if (&group != gloo.get()) {
    watch().note_queued({arrival, [work] { return has_succeeded(work); }, [] { groups().nccl->abort(); }});
    return [work] { finish(work); };
  }
  work->getFuture()->addCallback([](c10::ivalue::Future&) { watch().wake(); });
  return [work, arrival, future = work->getFuture()] {
    watch().await(arrival, [&] { return future->completed(); });
    finish(work);
  };
}

std::function<void()> start_reducing(const at::Tensor& tensor, const Group& gloo, c10d::ReduceOp::RedOpType how) {
  return start(tensor, gloo, [&](c10d::Backend& group, std::vector<at::Tensor>& tensors) {
    c10d::AllreduceOptions options;
    options.reduceOp = how;
    return group.allreduce(tensors, options);
  });
}

void take_from(int source, const at::Tensor& tensor) {
  start(tensor, groups().small, [&](c10d::Backend& group, std::vector<at::Tensor>& tensors) {
    c10d::BroadcastOptions options;
    options.rootRank = source;
    return group.broadcast(tensors, options);
  })();
}

}  // namespace

StoreKey open_store(const Placement& placement, const Terms& terms) {
  auto& store = groups().store;
  if (placement.store_descriptor >= 0) {
    store = c10::make_intrusive<c10d::FileStore>(fmt::format("/proc/self/fd/{}", placement.store_descriptor),
                                                 placement.count);
  } else {
    store = network_store(placement, terms);
  }
  return {.write = [store](const std::string& notice) { store->set(kNoticeKey, notice); },
          .read = [store]() -> std::string {
            try {
              return store->check({kNoticeKey}) ? store->get_to_str(kNoticeKey) : "";
            } catch (const c10::Error&) {
              return "";  // rank 0 has gone, which the wait will report
            }
          }};
}

void open_groups(const Placement& placement, const Roster& roster) {
  groups().store = c10::make_intrusive<c10d::PrefixStore>("candor/" + roster.token, groups().store);
  try {
    groups().small = gloo_group("small", placement, roster);
    groups().large = gloo_group("large", placement, roster);
  } catch (const std::exception& error) {
    watch().blame(first_line_of(error));
  }
}

void sum(const at::Tensor& tensor) { start_reducing(tensor, groups().small, c10d::ReduceOp::SUM)(); }
void take_largest(const at::Tensor& tensor) { start_reducing(tensor, groups().small, c10d::ReduceOp::MAX)(); }
void take_first(const at::Tensor& tensor) { take_from(0, tensor); }

std::function<void()> start_large_sum(const at::Tensor& tensor) {
  return start_reducing(tensor, groups().large, c10d::ReduceOp::SUM);
}

void wait_for_device() {
  if (groups().nccl) watch().await_queued();
}

// A broadcast from each, since their sizes differ widely: most often only rank 0 has anything to say.
std::vector<std::string> gather_bytes(const std::string& own) {
  const at::Tensor sizes = at::zeros({count()}, at::kLong);
  sizes.data_ptr<int64_t>()[rank()] = std::ssize(own);
  ranks::sum(sizes);
  std::vector<std::string> all;
  for (int source = 0; source < count(); ++source) {
    const at::Tensor bytes = at::empty({sizes.const_data_ptr<int64_t>()[source]}, at::kByte);
    if (source == rank()) std::memcpy(bytes.data_ptr(), own.data(), own.size());
    take_from(source, bytes);
    all.emplace_back(static_cast<const char*>(bytes.const_data_ptr()), bytes.numel());
  }
  return all;
}

}  // namespace candor::ranks
