#include "sim/runtime/cards.h"

#include <c10/util/hash.h>
#include <pthread.h>

#include <fstream>
#include <mutex>
#include <sstream>

#include "ascend/ipc.h"
#include "ascend/unnamed_file.h"
#include "sim/base/entry.h"
#include "sim/base/journal.h"
#include "sim/base/json.h"
#include "sim/runtime/device.h"

namespace npusim {
namespace {

constexpr uint64_t kSeats = 4096;

// Only its own process writes to a seat. That locks the file's byte kSeats + n to take the nth, and byte n once it has
// cleared what an earlier process left there.
struct Seat {
  std::atomic<uint64_t> process;
  std::array<std::atomic<uint64_t>, kMaxDevices> bytes;
  std::array<std::atomic<uint64_t>, kMaxDevices> port;
};

struct Seating {
  std::atomic<uint64_t> seats_used;  // no later one has ever been taken
  std::array<Seat, kSeats> seats;
};

struct RunsMachine {
  RunsMachine() {
    const char* where = std::getenv("NPU_SIM_MACHINE");
    if (where && !(std::istringstream(where) >> file.path >> file.inode >> id)) id = 0;
  }

  ascend::RemoteFile file;
  uint64_t id = 0;
};

void raise_to(std::atomic<uint64_t>& number, uint64_t least) {
  uint64_t seen = number;
  while (seen < least) {
    if (number.compare_exchange_weak(seen, least)) return;
  }
}

std::string in_units(size_t bytes) {
  constexpr double kMiB = 1 << 20, kGiB = 1 << 30;
  const auto size = static_cast<double>(bytes);
  char text[32];
  std::snprintf(text, sizeof(text), size < kGiB ? "%.2f MiB" : "%.2f GiB", size / (size < kGiB ? kMiB : kGiB));
  return text;
}

class Cards {
 public:
  Cards() {
    if (machine_id() && !sit_down())
      std::fputs("npu simulator: this process cannot reach its run, and has the cards to itself\n", stderr);
  }

  // Two processes may both see room for themselves, so each looks again once it has shown what it takes.
  bool take(int card, size_t bytes) {
    while (has_room(card, bytes)) {
      own_->bytes[card] += bytes;
      if (has_room(card, 0)) return true;
      own_->bytes[card] -= bytes;
    }
    return false;
  }

  void give_back(int card, size_t bytes) { own_->bytes[card] -= bytes; }

  size_t free(int card) const { return usable_ - std::min(held_by_the_living(card), usable_); }

  // Empty unless another process holds some of the card.
  std::string describe_holders(int card) const {
    std::vector<const Seat*> seats = others_on(card, &Seat::bytes);
    std::string text;
    for (const Seat* seat : seats)
      text += c10::str(describe_process(static_cast<int>(seat->process)), " holds ", in_units(seat->bytes[card]), ", ");
    if (text.empty()) return text;
    return c10::str("processes share card ", card, ": ", text, "and this process (", getpid(), ") holds ",
                    in_units(own_->bytes[card]));
  }

  // torch_npu has words of its own for running out of memory, and leaves out the runtime's.
  void tell_of_crowding(int card, const std::string& holders) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(told_[card], holders) == holders) return;
    journal::append(c10::str(R"({"record": "crowding", "holders": )", json::quote(holders), "}"));
    if (!std::exchange(has_printed_[card], true))
      std::fprintf(stderr, "npu simulator: an allocation does not fit, and %s\n", holders.c_str());
  }

  PortClaim claim_port(int card, std::span<const PortRange> ranges) {
    const std::lock_guard lock(mutex_);
    if (auto held = ports_[card].lock()) return {held};
    const ascend::File file = machine_.file.open();
    if (!seating_ || !file) return {std::make_shared<int>()};
    for (const auto [first, last] : ranges) {
      for (uint32_t port = first; port <= last; ++port) {
        if (!file.try_lock(F_WRLCK, off_t{card + 1} << 20 | port)) continue;
        own_->port[card] = port;
        const auto hold = file.keep_locks();
        ports_[card] = hold;
        return {hold};
      }
    }
    for (const Seat* seat : others_on(card, &Seat::port)) {
      if (seat->port[card] == ranges[0].first) return {nullptr, static_cast<int>(seat->process)};
    }
    return {};
  }

  // The seat is the parent's.
  void leave_in_child() {
    for (int card = 0; card < kMaxDevices; ++card) alone_.bytes[card] = own_->bytes[card].load();
    own_ = &alone_;
    seating_ = nullptr;
  }

 private:
  bool sit_down() {
    const ascend::File file = machine_.file.open();
    if (!file || ftruncate(file.get(), sizeof(Seating)) != 0) return false;
    void* table = mmap(nullptr, sizeof(Seating), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (table == MAP_FAILED) return false;
    const ascend::File for_lock = machine_.file.open();
    uint64_t index = 0;
    while (index < kSeats && !for_lock.try_lock(F_WRLCK, static_cast<off_t>(kSeats + index))) ++index;
    lock_ = for_lock.keep_locks();
    if (index == kSeats || !lock_) return false;
    seating_ = static_cast<Seating*>(table);
    own_ = &seating_->seats[index];
    for (int card = 0; card < kMaxDevices; ++card) own_->bytes[card] = own_->port[card] = 0;
    own_->process = getpid();
    for_lock.try_lock(F_WRLCK, static_cast<off_t>(index));
    raise_to(seating_->seats_used, index + 1);
    pthread_atfork(nullptr, nullptr, [] { global<Cards>().leave_in_child(); });
    return true;
  }

  std::span<const Seat> seats() const {
    if (!seating_) return {own_, 1};
    return {seating_->seats.data(), std::min(seating_->seats_used.load(), kSeats)};
  }

  // Nobody is asked whether it is alive while there is room anyway.
  bool has_room(int card, size_t bytes) const {
    if (bytes > usable_) return false;
    size_t held = 0;
    for (const Seat& seat : seats()) held += seat.bytes[card];
    if (held <= usable_ - bytes) return true;
    return held_by_the_living(card) <= usable_ - bytes;
  }

  size_t held_by_the_living(int card) const {
    size_t held = own_->bytes[card];
    for (const Seat* seat : others_on(card, &Seat::bytes)) held += seat->bytes[card];
    return held;
  }

  // The living processes that show something for the card.
  std::vector<const Seat*> others_on(int card, decltype(Seat::bytes) Seat::* what) const {
    std::vector<const Seat*> found;
    for (const Seat& seat : seats()) {
      if (&seat != own_ && (seat.*what)[card]) found.push_back(&seat);
    }
    if (found.empty()) return found;
    const ascend::File file = machine_.file.open();
    std::erase_if(found,
                  [&](const Seat* seat) { return !file || !file.is_locked_against(F_RDLCK, seat - &seats()[0]); });
    return found;
  }

  const RunsMachine& machine_ = global<RunsMachine>();
  const size_t usable_ = config().usable;
  Seating* seating_ = nullptr;
  Seat alone_{};
  Seat* own_ = &alone_;
  std::shared_ptr<void> lock_;
  std::mutex mutex_;
  std::array<std::weak_ptr<void>, kMaxDevices> ports_;
  std::array<std::string, kMaxDevices> told_;
  std::array<bool, kMaxDevices> has_printed_{};
};

}  // namespace

uint64_t machine_id() {
  return global<RunsMachine>().id;
}

int card_of(int device) {
  return config().cards[device];
}

void take_memory(int device, size_t bytes) {
  auto& cards = global<Cards>();
  const int card = card_of(device);
  if (cards.take(card, bytes)) [[likely]]
    return;
  const std::string holders = cards.describe_holders(card);
  if (!holders.empty()) cards.tell_of_crowding(card, holders);
  throw Error(ACL_ERROR_RT_MEMORY_ALLOCATION,
              c10::str(bytes, " bytes were requested, but device ", device, " has ", cards.free(card), " free",
                       holders.empty() ? "" : "; ", holders));
}

void give_memory_back(int device, size_t bytes) {
  global<Cards>().give_back(card_of(device), bytes);
}

size_t free_memory(int device) {
  return global<Cards>().free(card_of(device));
}

PortClaim claim_port(int device, std::span<const PortRange> ranges) {
  return global<Cards>().claim_port(card_of(device), ranges);
}

std::string describe_process(int process) {
  std::string name;
  std::getline(std::ifstream(c10::str("/proc/", process, "/comm")), name);
  return name.empty() ? c10::str("process ", process) : c10::str("process ", process, " (", name, ")");
}

// One that has ended keeps its id until its parent asks, but not its program.
bool is_alive(int process) {
  char first = 0;
  return readlink(c10::str("/proc/", process, "/exe").c_str(), &first, 1) == 1;
}

}  // namespace npusim

using namespace npusim;

// Programs name sockets after it, so two runs must not agree. Outside a run, the processes of a host do.
aclError aclrtDeviceGetUuid(int32_t device, aclrtUuid* uuid) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(uuid);
    check_device(device);
    char host[256] = "";
    gethostname(host, sizeof(host) - 1);
    const uint64_t machine = machine_id() ? machine_id() : std::hash<std::string_view>()(host);
    const uint64_t first = c10::twang_mix64(machine + card_of(device));
    *uuid = std::bit_cast<aclrtUuid>(std::array{first, c10::twang_mix64(first)});
  });
}

SIM_EXPORT aclError aclrtDeviceGetBareTgid(int32_t* process) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(process);
    *process = getpid();
  });
}
