#include "sim/observers/nan/passes.h"

#include <torch/csrc/autograd/engine.h>

#include "sim/base/global.h"
#include "sim/base/host.h"

namespace npusim::nans {
namespace {

// A scale is among the first things that a pass reads.
constexpr size_t kMostNumbers = 4096;

// Autograd drops its final callbacks if a pass fails. So a pass is underway for as long as its callback holds this.
using Underway = std::shared_ptr<std::shared_ptr<Pass>>;

struct EagerPasses {
  std::mutex mutex;
  std::map<int, Underway::weak_type> by_number;
};

thread_local std::shared_ptr<Pass> t_replay;

std::set<uint64_t> numbers_read_by_eager_passes() {
  std::set<uint64_t> numbers;
  const std::lock_guard lock(global<EagerPasses>().mutex);
  for (const auto& [number, weak] : global<EagerPasses>().by_number) {
    if (const Underway pass = weak.lock()) numbers.merge((*pass)->numbers_read());
  }
  return numbers;
}

void end_eager_pass(int number, Pass& pass) {
  std::unique_lock lock(global<EagerPasses>().mutex);
  global<EagerPasses>().by_number.erase(number);
  lock.unlock();
  pass.end(numbers_read_by_eager_passes());
}

std::shared_ptr<Pass> eager_pass(int number) {
  auto& passes = global<EagerPasses>();
  const std::lock_guard lock(passes.mutex);
  if (const Underway known = passes.by_number[number].lock()) return *known;
  std::erase_if(passes.by_number, [](const auto& item) { return item.second.expired(); });
  const Underway fresh = std::make_shared<std::shared_ptr<Pass>>(std::make_shared<Pass>());
  passes.by_number[number] = fresh;
  torch::autograd::Engine::get_default_engine().queue_callback([number, fresh] { end_eager_pass(number, **fresh); });
  return *fresh;
}

}  // namespace

void Pass::add(const Work::Touches& touches) {
  const std::lock_guard lock(mutex_);
  ++unfinished_;
  for (const Touch& touch : touches) {
    const Span& span = touch.span;
    if (reads(touch.access) && span.allocation && span.size == sizeof(float) && numbers_read_.size() < kMostNumbers)
      numbers_read_.insert(span.allocation->address + span.offset());
  }
}

void Pass::starting(const Place& asked_for) {
  const std::lock_guard lock(mutex_);
  if (!suspect_ || (suspect_->pass == asked_for.pass && suspect_->node == asked_for.node_number)) return;
  if (!culprit_) culprit_ = std::move(suspect_->bug);
  suspect_.reset();
}

void Pass::note_overflow() {
  const std::lock_guard lock(mutex_);
  has_overflowed_ = true;
}

void Pass::suspect(const Bug& bug, const Place& asked_for) {
  const std::lock_guard lock(mutex_);
  if (!suspect_) suspect_ = {bug, asked_for.pass, asked_for.node_number};
}

void Pass::drop_suspect() {
  const std::lock_guard lock(mutex_);
  suspect_.reset();
}

void Pass::finished() {
  std::unique_lock lock(mutex_);
  --unfinished_;
  report_if_over(lock);
}

bool Pass::has_suspect() const {
  const std::lock_guard lock(mutex_);
  return suspect_.has_value();
}

void Pass::blame(const Bug& bug) {
  std::unique_lock lock(mutex_);
  if (!culprit_) culprit_ = bug;
  report_if_over(lock);
}

std::set<uint64_t> Pass::numbers_read() const {
  const std::lock_guard lock(mutex_);
  return numbers_read_;
}

void Pass::end(std::set<uint64_t> numbers_read_around_it) {
  std::unique_lock lock(mutex_);
  numbers_read_around_it.merge(numbers_read_);
  const std::vector<uint64_t> numbers(numbers_read_around_it.begin(), numbers_read_around_it.end());
  const bool matters = has_overflowed_ || unfinished_ > 0;
  lock.unlock();
  const bool is_scaled = matters && call_back(ACL_ERROR_INTERNAL_ERROR, &npusimCallbacks::holds_loss_scale,
                                              numbers.data(), numbers.size());
  lock.lock();
  is_scaled_ = is_scaled;
  report_if_over(lock);
}

void Pass::report_if_over(std::unique_lock<std::mutex>& lock) {
  if (!is_scaled_.has_value() || unfinished_ > 0) return;
  std::optional<Bug> bug = std::exchange(culprit_, std::nullopt);
  if (!bug && suspect_) bug = std::move(suspect_->bug);
  suspect_.reset();
  if (!bug || *is_scaled_) return;
  lock.unlock();
  report_bug(*bug);
}

std::shared_ptr<Pass> pass_of(const Work& work, const Place& asked_for) {
  if (!work.recording()) return asked_for.pass >= 0 ? eager_pass(asked_for.pass) : nullptr;
  if (asked_for.pass < 0) return nullptr;
  if (!t_replay) t_replay = std::make_shared<Pass>();
  return t_replay;
}

void end_replay() {
  if (const auto pass = std::exchange(t_replay, nullptr)) pass->end(numbers_read_by_eager_passes());
}

}  // namespace npusim::nans
