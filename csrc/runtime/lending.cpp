// The part of BlockCache that lends blocks to other processes: see Note [Blocks on loan].
#include "ascend/ipc.h"
#include "runtime/block_cache.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/sharing.h"

namespace npu {

// A loan counts as an unfinished event. Naming its own stream sends the block the way of those that wait for events,
// so the freeing of any other costs nothing more.
StorageHandle BlockCache::lend(void* pointer) {
  const std::lock_guard lock(mutex_);
  char* const address = static_cast<char*>(pointer);
  const auto above = segments_.upper_bound(address);
  Block* const first = above == segments_.begin() ? nullptr : std::prev(above)->second;
  Block* block = first;
  size_t segment_size = 0;
  for (const Block* each = first; each; each = each->next) segment_size += each->size;
  while (block && address >= block->address + block->size) block = block->next;
  TORCH_CHECK(
      block && block->allocated,
      "only npu memory that PyTorch has allocated in this process can be sent to another. Send a clone() of it");

  if (!keys_.contains(first->address)) {
    std::string key(ACL_IPC_KEY_SIZE, '\0');
    bind(device_);
    NPU_CALL(aclrtIpcMemGetExportKey, first->address, segment_size, key.data(), key.size(),
             ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION);
    keys_[first->address] = key;
  }
  if (loans_.size() >= loans_worth_collecting_) collect_returned_loans();
  const Loan loan = new_loan();
  loans_.emplace_back(loan.number, block);
  ++block->unfinished_events;
  const c10::Stream own(c10::Stream::UNSAFE, c10::Device(kNPU, device_), block->stream);
  if (block->other_streams.empty()) block->other_streams.push_back(own);
  return {keys_.at(first->address), static_cast<size_t>(address - first->address), loan};
}

void BlockCache::collect_loans() {
  const std::lock_guard lock(mutex_);
  if (loans_.empty() || pools_.is_capturing()) return;
  collect_finished_blocks();
  collect_returned_loans();
}

void BlockCache::collect_returned_loans() {
  std::erase_if(loans_, [&](const auto& loan) {
    const auto [number, block] = loan;
    if (!is_returned(number)) return false;
    --block->unfinished_events;
    if (block->is_free()) retire(block);
    return true;
  });
  loans_worth_collecting_ = 2 * loans_.size() + 64;
}

void BlockCache::withdraw(char* segment) {
  if (const auto key = keys_.extract(segment)) NPU_CALL(aclrtIpcMemClose, key.mapped().c_str());
}

}  // namespace npu
