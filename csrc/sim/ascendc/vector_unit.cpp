// The Machine's calls on on-chip memory.
#include <cstring>

#include "sim/ascendc/machine.h"

namespace npusim::ascendc {
namespace {

constexpr int kMostOperands = 4;

constexpr int64_t bytes_for(int64_t count, uint32_t bits) {
  return (count * bits + 7) / 8;
}

bool has_any(const Doubt* doubt, int64_t bytes) {
  return std::any_of(doubt, doubt + bytes, std::identity());
}

}  // namespace

struct Machine::Computation {
  const Lanes& lanes;
  std::array<Operand, kMostOperands> operands;
  int count;
  Spread spread;
  Loop loop;
  const void* function;
  int64_t width = 0;  // lanes in a repeat

  int64_t dense_stride(const Operand& operand) const { return width * operand.bits / 8 / kBlockBytes; }

  // How many adjacent elements it works on, if one pass over them gives what the repeats would.
  std::optional<int64_t> adjacent_count() const {
    int leading_lanes = std::countr_one(lanes.mask[0]);
    if (leading_lanes == 64) leading_lanes += std::countr_one(lanes.mask[1]);
    if (lanes.count < 0 && leading_lanes < width) return std::nullopt;
    const int64_t total = lanes.count < 0 ? lanes.repeats * width : lanes.count;
    const Operand& result = operands[0];
    for (const Operand& operand : std::span(operands.data(), count)) {
      if (operand.strides.block != 1 || operand.strides.repeat != dense_stride(operand)) return std::nullopt;
      const bool overlaps = operand.address < result.address + bytes_for(total, result.bits) &&
                            result.address < operand.address + bytes_for(total, operand.bits);
      if (overlaps && (operand.address != result.address || operand.bits != result.bits)) return std::nullopt;
    }
    return total;
  }

  // Computes `size` adjacent elements, and their doubt if `doubt` has pointers. Gives whether they have any.
  bool run(char* const* data, Doubt* const* doubt, int64_t size, bool reads_doubt) const {
    const int64_t bytes = bytes_for(size, operands[0].bits);
    if (doubt[0] && (lanes.is_unsettled || !reads_doubt)) {
      std::memset(doubt[0], lanes.is_unsettled ? kDoubtful : 0, bytes);
    } else if (doubt[0] && spread == Spread::kElement) {
      spread_over_elements(doubt, size);
    } else if (doubt[0]) {
      spread_over_bits(data, doubt, bytes);
    }
    loop(function, data, size, doubt[0]);
    return doubt[0] && (doubt[0][0] || std::memcmp(doubt[0], doubt[0] + 1, bytes - 1) != 0);
  }

  void spread_over_elements(Doubt* const* doubt, int64_t size) const {
    for (int64_t i = 0; i < size; ++i) {
      bool is_doubtful = false;
      for (int k = 1; k < count; ++k)
        is_doubtful |= has_any(doubt[k] + i * operands[k].bits / 8, bytes_for(1, operands[k].bits));
      std::fill_n(doubt[0] + i * operands[0].bits / 8, bytes_for(1, operands[0].bits), is_doubtful ? kDoubtful : 0);
    }
  }

  void spread_over_bits(char* const* data, Doubt* const* doubt, int64_t bytes) const {
    for (int64_t i = 0; i < bytes; ++i) {
      Doubt any = 0, possible = kDoubtful;
      for (int k = 1; k < count; ++k) {
        any |= doubt[k][i];
        if (spread == Spread::kBitUnlessZero) possible &= doubt[k][i] | data[k][i];
      }
      doubt[0][i] = any & possible;
    }
  }
};

void Machine::expect_aligned(uint32_t address) {
  constexpr std::string_view kSummary = "an on-chip operand does not start on a block boundary";
  if (address % kBlockBytes == 0 || !reporter_.is_new(kSummary)) return;
  reporter_.error({"misaligned",
                   kSummary,
                   {c10::str(reporter_.statement.describe(), " has one at address ", address, ", which is ",
                             bytes_text(address % kBlockBytes), " past a multiple of 32"),
                    "a card answers with error 507015"},
                   "round each offset into a LocalTensor up to 32 bytes."});
}

void Machine::expect_in_cube(int64_t address, int64_t bytes) {
  if (!bytes || (address >= kCubeAddress && address + bytes <= kAddressableBytes && registers.is_cube)) return;
  std::vector details{c10::str(reporter_.statement.describe(), " uses ", bytes_text(bytes), " from on-chip address ",
                               address, ", and the chip has ", bytes_text(kLocalBytes))};
  if (block_->reserved > kLocalBytes) details.push_back("InitBuffer has reserved " + bytes_text(block_->reserved));
  reporter_.fatal({"on-chip overflow", "a kernel uses more on-chip memory than the chip has", details,
                   block_->reserved > kLocalBytes ? "use smaller tiles, or fewer buffers."
                                                  : "check the call's count, strides and offsets."});
}

void Machine::compute(const Lanes& lanes, const Operand* operands, int count, Spread spread, Loop loop,
                      const void* function) {
  Computation work{lanes, {}, count, spread, loop, function};
  std::copy_n(operands, count, work.operands.begin());
  work.width = 8 * kRepeatBytes / std::ranges::max(std::span(operands, count), {}, &Operand::bits).bits;
  const int64_t repeats = lanes.repeats_of(work.width);
  if (repeats <= 0) return;
  for (Operand& operand : std::span(work.operands.data(), count)) {
    expect_aligned(operand.address);
    if (operand.strides.repeat == Strides::kDense) operand.strides.repeat = work.dense_stride(operand);
  }
  if (const auto adjacent = work.adjacent_count()) return compute_in_place(work, *adjacent);
  for (int64_t repeat = 0; repeat < repeats; ++repeat) compute_repeat(work, repeat);
}

void Machine::compute_in_place(const Computation& work, int64_t count) {
  char* data[kMostOperands];
  Doubt* doubt[kMostOperands] = {};
  bool reads_doubt = false;
  for (int k = 0; k < work.count; ++k) {
    const Operand& operand = work.operands[k];
    data[k] = local(operand.address, bytes_for(count, operand.bits));
    if (!watch_) continue;
    doubt[k] = watch_->doubt(operand.address);
    if (k > 0) reads_doubt |= watch_->read(operand.address, bytes_for(count, operand.bits));
  }
  const bool has_doubt = work.run(data, doubt, count, reads_doubt);
  if (watch_) watch_->wrote(work.operands[0].address, bytes_for(count, work.operands[0].bits), has_doubt);
}

// A repeat reads all its lanes before it writes any, so it works on copies.
void Machine::compute_repeat(const Computation& work, int64_t repeat) {
  c10::SmallVector<std::pair<int64_t, int64_t>, 4> runs;
  for (int64_t lane = 0; lane < work.width; ++lane) {
    if (!work.lanes.has(repeat, lane, work.width)) continue;
    if (runs.empty() || runs.back().second != lane) runs.emplace_back(lane, lane);
    ++runs.back().second;
  }
  // Calls visit(address, offset in the repeat, bytes) on each adjacent piece.
  const auto for_each_piece = [&](const Operand& operand, auto visit) {
    const int64_t start = operand.address + repeat * operand.strides.repeat * kBlockBytes;
    for (const auto& [first, last] : runs) {
      for (int64_t at = first * operand.bits / 8, end = bytes_for(last, operand.bits); at < end;) {
        const int64_t block = at / kBlockBytes;
        const int64_t bytes =
            operand.strides.block == 1 ? end - at : std::min<int64_t>(end, (block + 1) * kBlockBytes) - at;
        visit(start + block * operand.strides.block * kBlockBytes + at % kBlockBytes, at, bytes);
        at += bytes;
      }
    }
  };

  alignas(kBlockBytes) char copies[kMostOperands][kRepeatBytes];
  Doubt doubts[kMostOperands][kRepeatBytes];
  bool reads_doubt = false, has_doubt = false;
  for (int k = 1; k < work.count; ++k) {
    for_each_piece(work.operands[k], [&](int64_t address, int64_t offset, int64_t bytes) {
      std::memcpy(copies[k] + offset, local(address, bytes), bytes);
      if (!watch_) return;
      reads_doubt |= watch_->read(address, bytes);
      std::memcpy(doubts[k] + offset, watch_->doubt(address), bytes);
    });
  }
  for (const auto& [first, last] : runs) {
    char* data[kMostOperands];
    Doubt* doubt[kMostOperands] = {};
    for (int k = 0; k < work.count; ++k) {
      data[k] = copies[k] + first * work.operands[k].bits / 8;
      if (watch_) doubt[k] = doubts[k] + first * work.operands[k].bits / 8;
    }
    has_doubt |= work.run(data, doubt, last - first, reads_doubt);
  }
  for_each_piece(work.operands[0], [&](int64_t address, int64_t offset, int64_t bytes) {
    std::memcpy(local(address, bytes), copies[0] + offset, bytes);
    if (!watch_) return;
    std::memcpy(watch_->doubt(address), doubts[0] + offset, bytes);
    watch_->wrote(address, bytes, has_doubt);
  });
}

Doubt Machine::will_load(uint32_t address, uint32_t bytes) {
  local(address, bytes);
  if (!watch_ || !watch_->read(address, bytes)) return 0;
  return bytes == 1 ? *watch_->doubt(address) : kDoubtful;
}

void Machine::store(uint32_t address, const void* value, uint32_t bytes, Doubt doubt) {
  local(address, bytes);
  Block::Stores& stores = block_->stores;
  if (stores.runs.empty() || stores.runs.back().address + stores.runs.back().bytes != address)
    stores.runs.push_back({address});
  stores.runs.back().bytes += bytes;
  if (stores.size + bytes > stores.bytes.size()) {
    stores.bytes.resize(2 * stores.size + kRepeatBytes);
    stores.doubt.resize(stores.bytes.size());
  }
  // The usual size is named, so that the compiler copies it with no call.
  if (bytes == sizeof(float)) {
    std::memcpy(&stores.bytes[stores.size], value, sizeof(float));
  } else {
    std::memcpy(&stores.bytes[stores.size], value, bytes);
  }
  if (watch_) std::memset(&stores.doubt[stores.size], doubt, bytes);
  stores.size += bytes;
}

void Machine::commit() {
  Block::Stores& stores = block_->stores;
  size_t at = 0;
  for (const Local& run : stores.runs) {
    std::memcpy(registers.memory + run.address, &stores.bytes[at], run.bytes);
    if (watch_) {
      std::memcpy(watch_->doubt(run.address), &stores.doubt[at], run.bytes);
      watch_->wrote(run.address, run.bytes, has_any(&stores.doubt[at], run.bytes));
    }
    at += run.bytes;
  }
  stores.runs.clear();
  stores.size = 0;
}

// A word of a mask may well be only partly written.
void Machine::will_use_scalar(uint32_t address, uint32_t bytes, bool writes) {
  local(address, bytes);
  if (!watch_) return;
  if (writes) return watch_->write(address, bytes, 0);
  constexpr std::string_view kSummary = "a kernel reads on-chip memory that holds no known value";
  const Doubt* doubt = watch_->doubt(address);
  if (!watch_->read(address, bytes) || std::count(doubt, doubt + bytes, kDoubtful) < bytes) return;
  if (!reporter_.is_new(kSummary)) return;
  reporter_.warn(
      {"uninitialized",
       kSummary,
       {c10::str(reporter_.statement.describe(), " reads ", bytes_text(bytes), " at on-chip address ", address),
        watch_->explain_doubt()},
       "write the element first: on a card it holds what an earlier kernel left there."});
}

}  // namespace npusim::ascendc
