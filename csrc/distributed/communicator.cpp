#include "distributed/communicator.h"

#include <c10/util/ScopeExit.h>

#include <cstdlib>
#include <set>
#include <thread>

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream.h"

namespace npu {
namespace {

struct Open {
  std::mutex mutex;
  std::set<std::shared_ptr<Communicator>> communicators;
};

Open& open() {
  static auto& instance = *new Open();
  return instance;
}

// A rank that ends well has to see its last collectives through, or its peers would fail; and if one of those fails,
// so does the job. A rank that is failing anyway waits for nobody.
void close_all_at_exit(int exit_status, void*) {
  if (!is_running()) return;
  std::lock_guard lock(open().mutex);
  bool failed = false;
  for (const auto& communicator : open().communicators) {
    try {
      communicator->close(/*wait=*/exit_status == 0 && !failed);
    } catch (const c10::Error& error) {
      std::fprintf(stderr, "npu_backend: a collective failed: %s\n", error.what_without_backtrace());
      failed = true;
    }
  }
  if (!failed) return;
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

// The store's own wait cannot be interrupted.
void wait_for_key(c10d::Store& store, const std::string& key, std::chrono::milliseconds timeout) {
  using namespace std::chrono;
  for (const auto begun = steady_clock::now(); !store.check({key}); check_interrupt()) {
    const auto waited = duration_cast<milliseconds>(steady_clock::now() - begun);
    TORCH_CHECK(timeout == c10d::Store::kNoTimeout || waited < timeout, "timed out after ", timeout.count(), " ms");
    std::this_thread::sleep_for(std::clamp<milliseconds>(waited / 8, 1ms, 100ms));
  }
}

HcclRootInfo share_root_info(c10d::Store& store, const std::string& key, int rank, std::chrono::milliseconds timeout) {
  HcclRootInfo info{};
  if (rank == 0) {
    NPU_CALL(HcclGetRootInfo, &info);
    store.set(key, std::vector<uint8_t>(std::begin(info.opaque), std::end(info.opaque)));
    return info;
  }
  try {
    wait_for_key(store, key, timeout);
  } catch (const c10::Error& error) {
    TORCH_CHECK(false, "the first rank did not arrive: ", error.what_without_backtrace());
  }
  const std::vector<uint8_t> bytes = store.get(key);
  TORCH_CHECK(bytes.size() == sizeof(info), "the store holds something else under the key ", key);
  std::ranges::copy(bytes, info.opaque);
  return info;
}

}  // namespace

Communicator::Communicator(c10d::Store& store, const std::string& key, int rank, int size, c10::DeviceIndex device,
                           std::chrono::milliseconds timeout)
    : stream_(reserve_stream(device)) {
  auto release = c10::make_scope_exit([&] { release_stream(stream_); });
  bind(device);
  const HcclRootInfo info = share_root_info(store, key, rank, timeout);
  // On a card, only HCCL_EXEC_TIMEOUT and HCCL_CONNECT_TIMEOUT apply.
  if (const auto hook = simulator_hooks().set_next_communicator_timeout) hook(timeout.count());
  HcclComm handle = nullptr;
  NPU_CALL(HcclCommInitRootInfo, size, &info, rank, &handle);
  handle_ = handle;
  release.release();
  // A later group of the same name must not find this one's address.
  try {
    if (rank == 0) store.deleteKey(key);
  } catch (const std::runtime_error&) {  // a store that is written in Python cannot delete
  }
}

void Communicator::keep_until_exit(std::shared_ptr<Communicator> communicator) {
  [[maybe_unused]] static const int registered = on_exit(close_all_at_exit, nullptr);
  std::lock_guard lock(open().mutex);
  open().communicators.insert(std::move(communicator));
}

// This may run while Python is finalising, before anyone knows the exit status, so it must not wait.
void Communicator::drop_if_settled(const std::shared_ptr<Communicator>& communicator) noexcept {
  try {
    if (!is_running() || !query(communicator->stream_) || !communicator->failure().empty()) return;
    communicator->close(/*wait=*/false);
    release_stream(communicator->stream_);
    std::lock_guard lock(open().mutex);
    open().communicators.erase(communicator);
  } catch (const c10::Error& error) {
    TORCH_WARN(error.what_without_backtrace());
  }
}

HcclComm Communicator::handle() const {
  const HcclComm handle = handle_;
  TORCH_CHECK(handle, "the process group has been destroyed");
  return handle;
}

std::string Communicator::failure() const {
  const HcclComm handle = handle_;
  HcclResult error = HCCL_SUCCESS;
  if (handle) NPU_CALL(HcclGetCommAsyncError, handle, &error);
  return error == HCCL_SUCCESS ? "" : describe_failure("a collective", error);
}

void Communicator::close(bool wait) {
  const auto destroy = c10::make_scope_exit([&] {
    if (const HcclComm handle = handle_.exchange(nullptr)) NPU_CALL_OR_WARN(HcclCommDestroy, handle);
  });
  if (wait && handle_) synchronize(stream_);
}

}  // namespace npu
