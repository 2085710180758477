#include "sim/base/journal.h"

#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>

#include "ascend/unnamed_file.h"
#include "sim/base/global.h"

namespace npusim::journal {
namespace {

// The first counters have fixed jobs.
constexpr uint64_t kSlotsTaken = 0, kLosses = 1, kFixedSlots = 2;

// The file of counters is mapped a piece at a time. A piece is a whole number of the largest pages.
constexpr uint64_t kSlotsInPiece = 8192;
constexpr size_t kPieceBytes = kSlotsInPiece * sizeof(uint64_t);

class Journal {
 public:
  Journal() {
    const char* where = std::getenv("NPU_SIM_JOURNAL");
    if (!where || !*where) return;
    std::istringstream(where) >> records_.path >> records_.inode >> counters_.path >> counters_.inode;
    fixed_ = find(0);
    if (!fixed_)
      std::fputs("npu simulator: this process cannot reach its run, whose summary will leave it out\n", stderr);
  }

  bool is_open() const { return fixed_ != nullptr; }

  Counter new_counter() {
    const uint64_t slot = is_open() ? kFixedSlots + fixed_[kSlotsTaken]++ : 0;
    if (std::atomic<uint64_t>* shared = is_open() ? find(slot) : nullptr) return {slot, shared};
    note_loss();
    return {slot, new std::atomic<uint64_t>(0)};
  }

  // One write() in append mode, so that processes do not mix their lines.
  void append(std::string_view record) {
    if (!is_open()) return;
    const std::string line = std::string(record) + '\n';
    const ascend::File file = records_.open(O_WRONLY | O_APPEND);
    if (!file || write(file.get(), line.data(), line.size()) != std::ssize(line)) note_loss();
  }

 private:
  // A run that has lost a record cannot pass.
  void note_loss() {
    if (is_open()) ++fixed_[kLosses];
  }

  std::atomic<uint64_t>* find(uint64_t slot) {
    const std::lock_guard lock(mutex_);
    std::atomic<uint64_t>*& piece = pieces_[slot / kSlotsInPiece];
    if (!piece) piece = map_piece(slot / kSlotsInPiece);
    return piece ? piece + slot % kSlotsInPiece : nullptr;
  }

  std::atomic<uint64_t>* map_piece(uint64_t index) const {
    const ascend::File file = counters_.open();
    if (!file) return nullptr;
    const auto offset = static_cast<off_t>(index * kPieceBytes);
    if (posix_fallocate(file.get(), offset, kPieceBytes) != 0) return nullptr;
    void* piece = mmap(nullptr, kPieceBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), offset);
    return piece == MAP_FAILED ? nullptr : static_cast<std::atomic<uint64_t>*>(piece);
  }

  ascend::RemoteFile records_, counters_;
  std::mutex mutex_;
  std::map<uint64_t, std::atomic<uint64_t>*> pieces_;
  std::atomic<uint64_t>* fixed_ = nullptr;
};

}  // namespace

bool is_open() {
  return global<Journal>().is_open();
}

Counter new_counter() {
  return global<Journal>().new_counter();
}

void append(std::string_view record) {
  global<Journal>().append(record);
}

}  // namespace npusim::journal
