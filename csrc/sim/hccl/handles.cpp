// The calls that make, describe and destroy communicators, and the handles by which clients know them.
#include <charconv>
#include <cstring>

#include "ascend/aclnn.h"
#include "sim/base/handles.h"
#include "sim/hccl/communicator.h"
#include "sim/runtime/device.h"

namespace npusim::hccl {
namespace {

using Communicators = HandleTable<std::shared_ptr<Communicator>, HandleKind::kCommunicator>;

constexpr std::string_view kNamePrefix = "npusim_communicator_";

}  // namespace

std::shared_ptr<Communicator> find_communicator(HcclComm handle) {
  std::shared_ptr<Communicator> found;
  global<Communicators>().visit(handle, [&](auto& slot) { found = slot; });
  SIM_CHECK(found, HCCL_E_PTR, handle, " is not a live communicator");
  return found;
}

std::shared_ptr<Communicator> find_communicator(std::string_view name) {
  uintptr_t handle = 0;
  if (name.starts_with(kNamePrefix)) std::from_chars(name.begin() + kNamePrefix.size(), name.end(), handle);
  std::shared_ptr<Communicator> found;
  global<Communicators>().visit(reinterpret_cast<HcclComm>(handle), [&](auto& slot) { found = slot; });
  SIM_CHECK(found, ACLNN_ERR_PARAM_INVALID, "no communicator is named '", name, "': get_hccl_comm_name() gives a name");
  return found;
}

}  // namespace npusim::hccl

using namespace npusim;
using namespace npusim::hccl;

HcclResult HcclGetRootInfo(HcclRootInfo* info) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(info, HCCL_E_PTR, "'info' is null");
    current_device();
    *info = create_root_info();
  });
}

HcclResult HcclCommInitRootInfo(uint32_t ranks, const HcclRootInfo* info, uint32_t rank, HcclComm* comm) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(info && comm, HCCL_E_PTR, "an argument is null");
    SIM_CHECK(rank < ranks && ranks <= 1 << 16, HCCL_E_PARA, "there cannot be a rank ", rank, " of ", ranks);
    const int device = current_device();
    const std::vector<PortRange> ports = ports_from_environment();
    auto communicator = std::make_shared<Communicator>(connect(*info, rank, ranks), device);
    communicator->settle(ports);
    *comm = global<Communicators>().create([&](auto& slot) { slot = std::move(communicator); });
  });
}

// The config tunes buffers and algorithms. Its layout is not known, and it is not read.
SIM_EXPORT HcclResult HcclCommInitRootInfoConfig(uint32_t ranks, const HcclRootInfo* info, uint32_t rank, const void*,
                                                 HcclComm* comm) {
  return HcclCommInitRootInfo(ranks, info, rank, comm);
}

// Option 0 asks for deterministic reductions, which Gloo's are.
SIM_EXPORT HcclResult HcclSetConfig(int option, int32_t value) {
  return hccl_entry(__func__, [&] {
    if (trace::enabled()) trace::field("config", c10::str("[", option, ", ", value, "]"));
  });
}

HcclResult HcclCommDestroy(HcclComm comm) {
  return hccl_entry(__func__, [&] {
    const auto communicator = find_communicator(comm);
    global<Communicators>().destroy(comm, [](auto& slot) { slot.reset(); });
    communicator->abort();
  });
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t* ranks) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(ranks, HCCL_E_PTR, "'ranks' is null");
    *ranks = find_communicator(comm)->size();
  });
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(rank, HCCL_E_PTR, "'rank' is null");
    *rank = find_communicator(comm)->rank();
  });
}

HcclResult HcclGetCommName(HcclComm comm, char name[128]) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(name, HCCL_E_PTR, "'name' is null");
    find_communicator(comm);
    std::strcpy(name, c10::str(kNamePrefix, reinterpret_cast<uintptr_t>(comm)).c_str());
  });
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* error) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(error, HCCL_E_PTR, "'error' is null");
    const auto failure = find_communicator(comm)->failure();
    if (failure) excuse_failures(*failure);
    *error = failure ? static_cast<HcclResult>(report("HcclGetCommAsyncError", *failure)) : HCCL_SUCCESS;
  });
}
