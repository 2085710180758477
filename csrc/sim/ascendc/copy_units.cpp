// The Machine's copies.
#include <cstring>

#include "sim/ascendc/machine.h"

namespace npusim::ascendc {
namespace {

constexpr int64_t whole_blocks(int64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// No source says whether DataCopy rounds a length down or up. Here it copies just the bytes that it is given, and those
// of a last, partial block count as unwritten.
int64_t settled_part(const Rows& rows) {
  return rows.is_exact ? rows.bytes : rows.bytes / kBlockBytes * kBlockBytes;
}

}  // namespace

void Machine::copy_local(uint32_t to, uint32_t from, const Rows& rows) {
  if (!rows.count || !rows.bytes) return;
  expect_aligned(to);
  expect_aligned(from);
  const int64_t settled = settled_part(rows), room = whole_blocks(rows.bytes);
  for (int64_t row = 0; row < rows.count; ++row) {
    const int64_t target = to + row * rows.to_stride, source = from + row * rows.from_stride;
    std::memmove(local(target, room), local(source, room), rows.bytes);
    if (!watch_) continue;
    const bool has_doubt = watch_->read(source, rows.bytes);
    std::memmove(watch_->doubt(target), watch_->doubt(source), settled);
    watch_->wrote(target, settled, has_doubt);
    watch_->write(target + settled, room - settled, kDoubtful);
  }
}

void Machine::copy_in(uint32_t to, Global from, const Rows& rows) {
  if (!rows.count || !rows.bytes) return;
  note_poll(from.address);
  expect_aligned(to);
  const int64_t settled = settled_part(rows), end = rows.left + rows.bytes, room = whole_blocks(end + rows.right);
  const bool is_padding_settled = rows.is_padded && (rows.left || rows.right);
  const auto pad = [&](char* row, int64_t first, int64_t last) {
    for (int64_t at = first; at < last; ++at) row[at] = static_cast<char>(rows.padding >> at % 8 * 8);
  };
  for (int64_t row = 0; row < rows.count; ++row, from.address += rows.from_stride) {
    const int64_t target = to + row * rows.to_stride;
    char* const bytes = local(target, room);
    Doubt* const doubt = watch_ ? watch_->doubt(target) : nullptr;
    global_.read(bytes + rows.left, doubt ? doubt + rows.left : nullptr, from, rows.bytes);
    if (rows.is_padded) {
      pad(bytes, 0, rows.left);
      pad(bytes, end, room);
    }
    if (!watch_) continue;
    const Doubt around = is_padding_settled ? 0 : kDoubtful;
    std::fill(doubt, doubt + rows.left, around);
    std::fill(doubt + rows.left + settled, doubt + room, around);
    watch_->wrote(target, room, true);
  }
}

void Machine::copy_out(Global to, uint32_t from, const Rows& rows) {
  if (!rows.count || !rows.bytes) return;
  expect_aligned(from);
  const int64_t settled = settled_part(rows);
  if (settled != rows.bytes) {
    warn("DataCopy stores a length that is not a whole number of blocks, so its last bytes count as unwritten",
         "use DataCopyPad, or a multiple of 32 bytes: no source says which way a card rounds.");
  }
  for (int64_t row = 0; row < rows.count; ++row, to.address += rows.to_stride) {
    const int64_t source = from + row * rows.from_stride;
    // This also keeps the block's turn while an atomic store runs the kernel's code.
    note_result();
    const auto inside = global_.write(to, local(source, rows.bytes), rows.bytes, settled, registers.atomic);
    const int64_t stored = std::max<int64_t>(std::min(inside.end, settled) - inside.begin, 0);
    if (!watch_ || !watch_->read(source + inside.begin, stored)) continue;
    constexpr std::string_view kSummary = "a kernel stores on-chip memory that holds no known value";
    const std::string* name = global_.output_name(to);
    if (!name || !reporter_.is_new(kSummary)) continue;
    reporter_.warn(
        {"uninitialized",
         kSummary,
         {c10::str(reporter_.statement.describe(), " stores such bytes in ", *name), watch_->explain_doubt()},
         "write every element before it is stored, or store fewer. On a card they hold what an earlier "
         "kernel left there."});
  }
}

void Machine::read_global(void* value, Global from, size_t bytes) {
  note_poll(from.address);
  Doubt doubt[sizeof(uint64_t)] = {};
  global_.read(static_cast<char*>(value), bytes <= sizeof(doubt) ? doubt : nullptr, from, bytes);
  constexpr std::string_view kSummary = "a kernel reads global memory that holds no known value";
  if (!doubt[0] || !reporter_.is_new(kSummary)) return;
  const std::string* name = global_.output_name(from);
  reporter_.warn({"uninitialized",
                  kSummary,
                  {c10::str(reporter_.statement.describe(), " reads it in ", name ? *name : "the workspace")},
                  "keep the index within the tensor, and write the element first."});
}

void Machine::write_global(Global to, const void* value, size_t bytes) {
  note_result();
  global_.write(to, static_cast<const char*>(value), bytes, bytes, nullptr);
}

}  // namespace npusim::ascendc
