#include "sim/runtime/record.h"

#include <thread>

#include "sim/base/host.h"

namespace npusim {
namespace {

class RecordEvent final : public Work {
 public:
  RecordEvent(RecordPtr record, std::shared_ptr<Flag> flag) : record_(std::move(record)), flag_(std::move(flag)) {}

  Kind kind() const override { return Kind::kEvent; }
  std::string name() const override { return "aclrtRecordEvent"; }
  Mark* marks() const override { return &record_->mark; }
  void run(Stream* stream) override { record_->arrive(*stream); }

  void admitted() override {
    record_->is_admitted = true;
    if (flag_) flag_->set(record_);
  }

 private:
  const RecordPtr record_;
  const std::shared_ptr<Flag> flag_;
};

class WaitEvent : public Work {
 public:
  explicit WaitEvent(RecordPtr record) : record_(std::move(record)) {}

  Kind kind() const override { return Kind::kEvent; }
  std::string name() const override { return "aclrtStreamWaitEvent"; }
  bool is_ready() override { return record_->is_admitted; }
  const Mark* awaits() const override { return &record_->mark; }
  bool may_block() const override { return !record_->complete(); }
  void run(Stream* stream) override { stream->inherit(record_->wait().failure); }

 protected:
  RecordPtr record_;
};

class WaitFlag final : public WaitEvent {
 public:
  WaitFlag(std::shared_ptr<Flag> flag, std::string origin)
      : WaitEvent(nullptr), flag_(std::move(flag)), origin_(std::move(origin)) {}

  std::string name() const override { return WaitEvent::name() + origin_; }
  Place place() const override { return place_; }
  bool is_ready() override {
    record_ = flag_->record();
    return record_ != nullptr;
  }

 private:
  const std::shared_ptr<Flag> flag_;
  const std::string origin_;
  const Place place_ = user_place();
};

class LowerFlag final : public Work {
 public:
  explicit LowerFlag(std::shared_ptr<Flag> flag) : flag_(std::move(flag)) {}

  Kind kind() const override { return Kind::kEvent; }
  std::string name() const override { return "aclrtResetEvent"; }
  void admitted() override { flag_->set(nullptr); }
  void run(Stream*) override {}

 private:
  const std::shared_ptr<Flag> flag_;
};

RecordPtr submit_record(Stream& stream, std::shared_ptr<Flag> flag) {
  const auto record = std::make_shared<Record>(stream);
  stream.submit(make_work<RecordEvent>(record, std::move(flag)));
  Stream::release_held();
  return record;
}

}  // namespace

void Record::on_arrival(std::function<void()> action) {
  const std::lock_guard lock(mutex_);
  if (arrival_) return action();
  on_arrival_ = std::move(action);
}

void Record::arrive(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  arrival_ = {std::chrono::steady_clock::now(), stream.failure()};
  if (on_arrival_) on_arrival_();
  arrived_.notify_all();
}

bool Record::complete() {
  const std::lock_guard lock(mutex_);
  if (look_ && !arrival_) arrival_ = look_();
  return arrival_.has_value();
}

Record::Arrival Record::wait() {
  std::optional<GilLent> gil;
  if (!complete()) gil.emplace();
  while (look_ && !complete()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    expect_no_interrupt();
  }
  std::unique_lock lock(mutex_);
  if (!arrival_) wait_unless_interrupted(arrived_, lock, [&] { return arrival_.has_value(); });
  return *arrival_;
}

void Record::await_admission(int milliseconds) const {
  const bool has_limit = milliseconds >= 0;
  while (!is_admitted) {
    if (const auto stream = stream_.lock()) stream->await_release(has_limit ? milliseconds : 20);
    if (has_limit) return;
  }
}

RecordPtr record_on(Stream& stream) {
  return submit_record(stream, nullptr);
}

void wait_on(Stream& stream, RecordPtr record) {
  stream.submit(make_work<WaitEvent>(std::move(record)));
}

void Flag::raise_on(Stream& stream) {
  submit_record(stream, shared_from_this());
}

void Flag::lower_on(Stream& stream) {
  stream.submit(make_work<LowerFlag>(shared_from_this()));
}

void Flag::wait_on(Stream& stream, const std::string& origin) {
  stream.submit(make_work<WaitFlag>(shared_from_this(), origin));
}

RecordPtr Flag::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

void Flag::set(RecordPtr record) {
  const std::lock_guard lock(mutex_);
  record_.swap(record);
}

}  // namespace npusim
