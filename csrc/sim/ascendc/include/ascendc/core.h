// What a running kernel asks of the simulator. A change here needs a new NPUSIM_KERNEL_VERSION.
#pragma once

#include <cstddef>
#include <cstdint>

namespace npusim::ascendc {

constexpr uint32_t kBlockBytes = 32;
constexpr uint32_t kRepeatBytes = 256;
constexpr uint32_t kLocalBytes = 192 * 1024;

// A cube core's first buffer is plain memory, at addresses of its own.
constexpr uint32_t kCubeAddress = 512 * 1024;
constexpr uint32_t kCubeBytes = 512 * 1024;

// No pair of braces converts to one, so it makes no call ambiguous.
struct Site {
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {Key(), file, line};
  }

  const char* file;
  int line;

 private:
  struct Key {};
  constexpr Site(Key, const char* file, int line) : file(file), line(line) {}
};

// A core's units run side by side, each in its own order.
enum Unit : uint8_t { kVector, kLoader, kStorer, kScalar, kEveryUnit };

// A place in global memory, as the host addresses it.
struct Global {
  char* address = nullptr;
  int region = -1;
  const char* declared_end = nullptr;  // if SetGlobalBuffer was given a count
};

// Bytes of on-chip memory.
struct Local {
  uint32_t address = 0;
  uint32_t bytes = 0;
  int buffer = -1;  // if it is a queue's
};

// In blocks of 32 bytes.
struct Strides {
  static constexpr int64_t kDense = -1;

  int64_t block = 1;
  int64_t repeat = kDense;
};

struct Operand {
  uint32_t address;
  uint32_t bits;  // of an element
  Strides strides;
};

// The elements that a call works on: those of a mask in each of some repeats, or the first `count`.
struct Lanes {
  int64_t repeats_of(int64_t width) const { return count < 0 ? repeats : (count + width - 1) / width; }

  bool has(int64_t repeat, int64_t lane, int64_t width) const {
    if (count >= 0) return repeat * width + lane < count;
    return lane < 128 && (mask[lane / 64] >> lane % 64 & 1);
  }

  int64_t count = -1;
  int64_t repeats = 0;
  uint64_t mask[2] = {0, 0};
  bool is_unsettled = false;  // no source says what the mask is
};

// Note [Doubt]
// In checked mode each bit of on-chip memory has a bit of doubt, which is set if nothing wrote it or no source settles
// its value. Kernels compute on such lanes all the time, so doubt only spreads, and is reported when it reaches a
// tensor or the scalar unit.
using Doubt = uint8_t;
constexpr Doubt kDoubtful = 0xFF;

// Which of a result's bits a doubtful bit reaches.
enum class Spread : uint8_t { kElement, kBit, kBitUnlessZero };

// Computes `count` adjacent elements. The result comes first in `data`. `doubt` is the result's, or null.
using Loop = void (*)(const void* function, char* const* data, size_t count, Doubt* doubt);

// A copy, in bytes.
struct Rows {
  int64_t count, bytes, to_stride, from_stride;
  bool is_exact = false;  // a row may end inside a block

  // Of a row that comes on chip.
  int64_t left = 0, right = 0;
  bool is_padded = false;
  uint64_t padding = 0;  // repeated to fill eight bytes
};

class Core {
 public:
  // The running block's own.
  struct Registers {
    char* memory = nullptr;
    int64_t block = 0;
    bool is_cube = false;
    uint64_t mask[2] = {~uint64_t{0}, ~uint64_t{0}};
    bool mask_is_a_count = false;
    bool mask_is_unsettled = false;
    void (*atomic)(char* to, const char* from, size_t bytes) = nullptr;
    float dequantization_scale = 1;
    uint16_t merged[4] = {};
    void* pipe = nullptr;
    char* workspace = nullptr;
  };

  Registers registers;
  int64_t blocks = 0;
  int vectors_in_block = 1;
  uint64_t tiling_key = 0;
  bool is_checking = false;
  bool has_asked_for_its_kind = false;

  // Starts a call. All below is on behalf of the latest.
  virtual void begin(const char* name, Unit unit, Site site) = 0;
  virtual void expect_aligned(uint32_t address) = 0;
  virtual void warn(const char* summary, const char* fix) = 0;
  virtual void refuse(const char* summary, const char* fix) = 0;  // it does not return

  // On-chip memory. Stores take effect together, at `commit`.
  virtual void compute(const Lanes& lanes, const Operand* operands, int count, Spread spread, Loop loop,
                       const void* function) = 0;
  virtual Doubt will_load(uint32_t address, uint32_t bytes) = 0;
  virtual void store(uint32_t address, const void* value, uint32_t bytes, Doubt doubt) = 0;
  virtual void commit() = 0;
  virtual void will_use_scalar(uint32_t address, uint32_t bytes, bool writes) = 0;
  virtual void copy_local(uint32_t to, uint32_t from, const Rows& rows) = 0;

  // Global memory. What `expose` gives is used through a plain pointer.
  virtual Global find_global(const void* pointer) = 0;
  virtual char* expose(Global place, size_t bytes) = 0;
  virtual void read_global(void* value, Global from, size_t bytes) = 0;
  virtual void write_global(Global to, const void* value, size_t bytes) = 0;
  virtual void copy_in(uint32_t to, Global from, const Rows& rows) = 0;
  virtual void copy_out(Global to, uint32_t from, const Rows& rows) = 0;

  // Queues.
  struct QueueState {
    int buffers, free, queued;
  };
  virtual void reserved(uint64_t end) = 0;
  virtual int make_queue(Unit producer, Unit consumer, Local first, int buffers) = 0;
  virtual Local allocate(int queue) = 0;
  virtual void release(int queue, Local tensor) = 0;
  virtual void enqueue(int queue, Local tensor, Unit producer) = 0;
  virtual Local dequeue(int queue, Unit consumer) = 0;
  virtual QueueState state_of(int queue) = 0;

  // Order within a block.
  virtual void order(Unit first, Unit second) = 0;
  virtual void set_flag(Unit from, Unit to, int event) = 0;
  virtual void wait_flag(Unit from, Unit to, int event) = 0;

  // Order between blocks.
  virtual void add_cube_cores(int vectors_in_block) = 0;
  virtual void wait_for_all(int64_t cores, bool includes_cubes) = 0;
  virtual void signal_block(int64_t block, int event) = 0;
  virtual void wait_for_block(int64_t block, int event) = 0;
  virtual void signal_cores(int mode, int flag) = 0;
  virtual void wait_for_cores(int flag) = 0;

 protected:
  ~Core() = default;
};

}  // namespace npusim::ascendc
