// Note [NaNs in a backward pass]
// Some of ATen's gradients make a NaN and then mask it, as that of norm() does at zero. So a NaN in a backward pass is
// a suspect until its node has ended, and is dropped if a later operator of the node takes it and gives none.
//
// A gradient scaler skips a step whose gradients are not finite. So nothing is reported of a scaled pass, nor of what
// is made of its infinities. A pass is scaled if it reads a scaler's scale, or runs within one that has. Only Python
// knows where scales are, and it can be asked only where no lock is held, so a report waits for the end of the pass.
#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "sim/base/findings.h"
#include "sim/runtime/work.h"

namespace npusim::nans {

// A backward pass, or a replay from its first operator that was captured in one. Its work may run after it has ended.
class Pass {
 public:
  // As work is submitted. Each call needs one of finished().
  void add(const Work::Touches& touches);

  // As work runs. The last may report.
  void starting(const Place& asked_for);
  void note_overflow();
  void suspect(const Bug& bug, const Place& asked_for);
  void drop_suspect();
  void finished();

  bool has_suspect() const;

  // For a NaN that is made elsewhere, from an infinity of this pass. Reports it now, later or never.
  void blame(const Bug& bug);

  // The addresses of the single numbers that it has read.
  std::set<uint64_t> numbers_read() const;

  // All its work has been submitted. This may call Python, and may report.
  void end(std::set<uint64_t> numbers_read_around_it);

 private:
  struct Suspect {
    Bug bug;
    int pass;
    uint64_t node;
  };

  void report_if_over(std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::set<uint64_t> numbers_read_;
  size_t unfinished_ = 0;
  bool has_overflowed_ = false;
  std::optional<bool> is_scaled_;  // known once it has ended
  std::optional<Suspect> suspect_;
  std::optional<Bug> culprit_;
};

// The pass of work that this thread is submitting, or null.
std::shared_ptr<Pass> pass_of(const Work& work, const Place& asked_for);

// This thread has submitted all of a replay.
void end_replay();

}  // namespace npusim::nans
