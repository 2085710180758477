// One run of a kernel. Its blocks run one after another, and one that waits lets the next begin.
//
// machine.cpp schedules the blocks, and the other files that define members follow the groups of Core's calls.
#pragma once

#include <c10/util/FunctionRef.h>

#include <list>

#include "sim/ascendc/global_memory.h"
#include "sim/ascendc/watch.h"

namespace npusim::ascendc {

// What a core has for good. A block borrows one.
struct Hardware {
  Fiber fiber;
  Pages memory{kAddressableBytes};
  std::optional<Watch> watch;
};

struct Block {
  struct Buffer {
    Local place;
    int queue;
    bool is_free = true;
    Statement taker = {};
    Clock released = {};
  };

  struct Queue {
    Unit producer, consumer;
    int first, buffers;
    int next = 0;
    std::deque<std::pair<Local, Clock>> waiting = {};
  };

  struct Flag {
    std::deque<Clock> sets;
    int early_waits = 0;
    Statement waiter;
  };

  // Stores that have not taken effect.
  struct Stores {
    std::vector<Local> runs;
    std::vector<char> bytes;
    std::vector<Doubt> doubt;
    size_t size = 0;
  };

  std::unique_ptr<Hardware> hardware;
  Core::Registers registers;  // while it is not running
  Statement statement;        // likewise
  std::vector<Buffer> buffers = {};
  std::vector<Queue> queues = {};
  std::map<std::tuple<Unit, Unit, int>, Flag> flags = {};
  Stores stores = {};
  uint64_t reserved = 0;
  int ticks = 0;
  const char* polled = nullptr;
  int polls = 0;
  c10::function_ref<bool()> may_go_on = {};  // while it waits for another block
};

class Machine final : public Core {
 public:
  Machine(const Kernel& kernel, uint32_t blocks, uint64_t tiling_key, Reporter& reporter, GlobalMemory& global);

  void run(void* const* values);

  void begin(const char* name, Unit unit, Site site) override;
  void expect_aligned(uint32_t address) override;
  void warn(const char* summary, const char* fix) override;
  void refuse(const char* summary, const char* fix) override;

  void compute(const Lanes& lanes, const Operand* operands, int count, Spread spread, Loop loop,
               const void* function) override;
  Doubt will_load(uint32_t address, uint32_t bytes) override;
  void store(uint32_t address, const void* value, uint32_t bytes, Doubt doubt) override;
  void commit() override;
  void will_use_scalar(uint32_t address, uint32_t bytes, bool writes) override;
  void copy_local(uint32_t to, uint32_t from, const Rows& rows) override;

  Global find_global(const void* pointer) override { return global_.find(pointer); }
  char* expose(Global place, size_t bytes) override { return global_.expose(place, bytes); }
  void read_global(void* value, Global from, size_t bytes) override;
  void write_global(Global to, const void* value, size_t bytes) override;
  void copy_in(uint32_t to, Global from, const Rows& rows) override;
  void copy_out(Global to, uint32_t from, const Rows& rows) override;

  void reserved(uint64_t end) override;
  int make_queue(Unit producer, Unit consumer, Local first, int buffers) override;
  Local allocate(int queue) override;
  void release(int queue, Local tensor) override;
  void enqueue(int queue, Local tensor, Unit producer) override;
  Local dequeue(int queue, Unit consumer) override;
  QueueState state_of(int queue) override;

  void order(Unit first, Unit second) override;
  void set_flag(Unit from, Unit to, int event) override;
  void wait_flag(Unit from, Unit to, int event) override;

  void add_cube_cores(int vectors) override;
  void wait_for_all(int64_t cores, bool includes_cubes) override;
  void signal_block(int64_t block, int event) override;
  void wait_for_block(int64_t block, int event) override;
  void signal_cores(int mode, int flag) override;
  void wait_for_cores(int flag) override;

 private:
  struct Computation;
  using Live = std::list<Block>;
  using CoreName = std::pair<bool, int64_t>;  // whether it is a cube core, and its number

  int64_t vector_cores() const { return blocks * vectors_in_block; }
  int64_t cube_cores() const { return is_mixed_ && has_asked_for_its_kind ? blocks : 0; }

  Live::iterator choose(void* const* values);
  Live::iterator start(void* const* values);
  void focus_on(Block& block);
  bool run_a_while(Block& block, const Supervision& supervision);
  bool may_keep_its_turn(Block& block, const Supervision& supervision);
  void finish(Block& block);
  [[noreturn]] void report_crash(const Fiber::Crash& crash);
  [[noreturn]] void report_deadlock();
  [[noreturn]] void report_unset_flag(const Block::Flag& flag, int event);

  void wait_until(c10::function_ref<bool()> may_go_on);
  void note_poll(const char* address);
  void note_result();

  // The host's address for on-chip bytes, which have to exist.
  char* local(int64_t address, int64_t bytes) {
    if (address + bytes > kLocalBytes) expect_in_cube(address, bytes);
    return registers.memory + address;
  }
  void expect_in_cube(int64_t address, int64_t bytes);

  void compute_in_place(const Computation& work, int64_t count);
  void compute_repeat(const Computation& work, int64_t repeat);

  Block::Queue& queue_at(int queue);
  Clock clock_of(Unit unit) const { return watch_ ? watch_->clock_of(unit) : Clock(); }

  const Kernel& kernel_;
  Reporter& reporter_;
  GlobalMemory& global_;
  const double patience_seconds_;
  Live live_;
  Block* block_ = nullptr;
  Watch* watch_ = nullptr;  // the running block's, in checked mode
  int64_t started_vectors_ = 0, started_cubes_ = 0;
  bool is_mixed_ = false;

  // Ticks since any block last gave a result, and since one last gave a result or used the vector unit.
  int ticks_without_result_ = 0, ticks_without_work_ = 0;
  int ticks_since_interrupt_ = 0;

  int64_t arrivals_ = 0, barriers_ = 0;
  std::map<std::pair<int64_t, int>, bool> block_signals_;
  std::map<std::tuple<CoreName, int, int>, int> sent_;  // by sender, mode and flag
  std::map<std::pair<CoreName, int>, int> received_;
};

}  // namespace npusim::ascendc
