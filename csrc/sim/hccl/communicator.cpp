#include "sim/hccl/communicator.h"

#include <c10/util/ScopeExit.h>

#include <future>
#include <thread>

#include "sim/aclnn/plain_aten.h"
#include "sim/base/findings.h"
#include "sim/runtime/page_move.h"

namespace npusim::hccl {
namespace {

// What the client says that this thread's next collective stands for.
thread_local std::array<char, Header::kPurposeBytes> t_next_purpose{};

using Callers = std::map<std::string, std::vector<int>>;

void expect_agreement(const Callers& callers) {
  std::vector<std::string> parts;
  for (const auto& [call, ranks] : callers) {
    parts.push_back(c10::str(ranks.size() == 1 ? "rank " : "ranks ", c10::Join(", ", ranks), " called ", call));
  }
  SIM_CHECK(parts.size() <= 1, HCCL_E_PARA, "the ranks disagree: ", c10::Join("; ", parts));
}

}  // namespace

Buffer::Buffer(const void* address, uint64_t count, int64_t dtype, uint64_t repeats) : type(scalar_type(dtype)) {
  SIM_CHECK(count < uint64_t{1} << 44, HCCL_E_PARA, "the count ", count, " is too large");
  span = device_span(address, count * repeats * c10::elementSize(type));
}

at::Tensor Buffer::bytes() const {
  if (span.size == 0) return at::empty({0}, at::kByte);
  return at::from_blob(span.bytes, {static_cast<int64_t>(span.size)}, [memory = span.allocation](void*) {}, at::kByte);
}

// Gloo's destructor waits for its threads, which after a failure may be waiting for a peer.
Communicator::~Communicator() {
  if (failure_) std::thread([transport = std::move(transport_)] {}).detach();
}

Work::Touches Exchange::touches() const {
  Touches all;
  for (const Buffer& buffer : sent) all.push_back({buffer.span, Access::kRead});
  for (const Buffer& buffer : received) all.push_back({buffer.span, Access::kWrite});
  return all;
}

bool Exchange::may_block() const {
  return g_network.has_peers;
}

bool Exchange::is_hollow() const {
  return std::ranges::any_of(touches(), [](const Touch& each) { return is_left_out(each.span.size); });
}

void Exchange::fail(const Error& error) {
  attempt(Error(error.status <= HCCL_E_REMOTE ? error.status : HCCL_E_PARA, error.what()));
}

void Exchange::stall(std::chrono::duration<double> time) const {
  std::unique_lock lock(comm_->mutex_);
  comm_->changed_.wait_for(lock, time, [&] { return comm_->failure_.has_value(); });
}

void Exchange::attempt(const std::optional<Error>& problem) {
  comm_->throw_if_broken();
  try {
    const PlainAten plain;
    carry_out(problem);
  } catch (...) {
    throw comm_->break_with(description);
  }
}

class Communicator::Collective final : public Exchange {
 public:
  Collective(std::shared_ptr<Communicator> comm, const Header& header, std::function<void()> payload)
      : Exchange(std::move(comm)), header_(header), payload_(std::move(payload)) {}

  void admitted() override {
    const std::lock_guard lock(comm_->mutex_);
    turns_.push_back(comm_->collectives_called_++);
  }

 private:
  void carry_out(const std::optional<Error>& problem) override {
    std::unique_lock lock(comm_->mutex_);
    const uint64_t turn = turns_.front();
    turns_.pop_front();
    comm_->changed_.wait(lock, [&] { return comm_->collectives_done_ == turn || comm_->failure_; });
    lock.unlock();
    comm_->throw_if_broken();
    if (!comm_->compare_headers(header_, problem, is_hollow()) && header_.count != 0) {
      const auto pages = keep_pages_in_place();
      payload_();
    }
    lock.lock();
    ++comm_->collectives_done_;
    comm_->changed_.notify_all();
  }

  const Header header_;
  const std::function<void()> payload_;
  std::deque<uint64_t> turns_;  // one for each replay that is queued, under the communicator's lock
};

void Communicator::submit(std::unique_ptr<Exchange> exchange, aclrtStream handle) {
  const auto stream = stream_for_work(handle);
  SIM_CHECK(stream->device() == device_, HCCL_E_PARA, "the communicator belongs to device ", device_,
            ", but the stream to device ", stream->device());
  for (const Touch& touch : exchange->touches()) check_reachable(touch.span, device_);
  if (const auto error = failure()) {
    excuse_failures(*error);
    throw *error;
  }
  if (trace::enabled()) trace::field("description", json::quote(exchange->description));
  stream->submit(Work::Ptr(exchange.release()));
}

void Communicator::submit_collective(Header header, aclrtStream stream, const Buffer& send, const Buffer& recv,
                                     std::function<void()> payload) {
  header.purpose = std::exchange(t_next_purpose, {});
  counter_of_calls(header.name()).add_one();
  SIM_CHECK(header.root < size(), HCCL_E_PARA, "the root is ", header.root, ", but there are ", size(), " ranks");
  auto collective = std::make_unique<Collective>(shared_from_this(), header, std::move(payload));
  collective->description = header.describe();
  collective->sent = {send};
  collective->received = {recv};
  collective->reduces = header.op != Header::kNone;
  submit(std::move(collective), stream);
}

std::shared_ptr<Work> Communicator::carrier(const Header& header, std::function<void()> payload) {
  struct Idle final : Work {
    Kind kind() const override { return Kind::kBookkeeping; }
    std::string name() const override { return {}; }
    void run(Stream*) override {}
  };
  if (!g_network.carries_operators) return std::make_shared<Idle>();
  const auto collective = std::make_shared<Collective>(shared_from_this(), header, std::move(payload));
  collective->description = header.purpose.data();
  return collective;
}

at::Tensor Communicator::gather_rows(const at::Tensor& row) {
  const at::Tensor rows = at::empty({size(), row.numel()}, row.options());
  std::vector<std::vector<at::Tensor>> outputs{rows.unbind()};
  std::vector inputs{row};
  finish(gloo().allgather(outputs, inputs));
  return rows;
}

// A rank that has a problem still takes part in this, so that the others learn of it at once.
bool Communicator::compare_headers(const Header& mine, const std::optional<Error>& problem, bool is_hollow) {
  enum State { kFine, kHollow, kFailed };
  int state = is_hollow ? kHollow : kFine;
  if (problem) state = kFailed;
  const at::Tensor rows = gather_rows(at::constant_pad_nd(mine.pack(), {0, 1}, state));
  if (problem) throw *problem;
  const auto words = rows.accessor<int64_t, 2>();
  for (int r = 0; r < size(); ++r) {
    SIM_CHECK(words[r][rows.size(1) - 1] != kFailed, HCCL_E_REMOTE, "it failed on rank ", r);
    is_hollow |= words[r][rows.size(1) - 1] == kHollow;
  }
  Callers by_call, by_purpose;
  for (int r = 0; r < size() && g_network.has_peers; ++r) {
    const Header header = Header::unpack(rows[r]);
    by_call[header.describe()].push_back(r);
    if (header.purpose[0]) by_purpose[header.purpose.data()].push_back(r);
  }
  expect_agreement(by_call);
  expect_agreement(by_purpose);
  return is_hollow;
}

void Communicator::finish(const Pending& collective) {
  const auto future = collective->getFuture();
  // The callback must not own the communicator: it runs on Gloo's thread, which the destructor joins.
  const auto done = std::make_shared<std::promise<void>>();
  future->addCallback([done](c10::ivalue::Future&) { done->set_value(); });
  for (auto waiter = done->get_future(); waiter.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready;) {
    throw_if_broken();
  }
  future->waitAndThrow();
}

void Communicator::finish_transfers(const std::vector<Pending>& transfers) {
  std::unique_lock lock(mutex_);
  transfers_waiting_.insert(transfers_waiting_.end(), transfers.begin(), transfers.end());
  lock.unlock();
  const auto forget = c10::make_scope_exit([&] {
    lock.lock();
    for (const Pending& transfer : transfers) std::erase(transfers_waiting_, transfer);
  });
  for (const Pending& transfer : transfers) {
    throw_if_broken();
    transfer->wait(transport_.timeout);
    throw_if_broken();
  }
}

int Communicator::next_transfer(int peer, bool sending) {
  std::lock_guard lock(mutex_);
  int& count = transfers_called_[{peer, sending}];
  return std::exchange(count, (count + 1) % (1 << 28));
}

std::optional<Error> Communicator::failure() {
  std::lock_guard lock(mutex_);
  return failure_;
}

void Communicator::throw_if_broken() {
  if (const auto error = failure()) throw *error;
}

// The message is also printed, because a launcher may kill this rank, or torch_npu abort it, before it is raised.
Error Communicator::break_with(const std::string& description) {
  Error error = current_error(HCCL_E_REMOTE);
  std::string cause = error.what();
  if (cause.find("Timed out") != std::string::npos) {
    cause = c10::str("it timed out after ", transport_.timeout.count() / 1000.0, " s, as another rank did not call it");
    error.status = HCCL_E_TIMEOUT;
  } else if (cause.find("gloo") != std::string::npos) {
    cause = "another rank has ended, or has given up (" + cause.substr(0, cause.find(". ")) + ")";
  }
  std::lock_guard lock(mutex_);
  if (!failure_) {
    failure_.emplace(error.status, c10::str(description, " failed on rank ", rank(), " of ", size(), ": ", cause));
    std::fprintf(stderr, "npu simulator: %s\n", failure_->what());
    changed_.notify_all();
  }
  return *failure_;
}

void Communicator::abort() {
  std::lock_guard lock(mutex_);
  port_.reset();
  if (failure_ || (collectives_done_ == collectives_called_ && transfers_waiting_.empty())) return;
  failure_.emplace(HCCL_E_UNAVAIL, "the communicator was destroyed while work on it was unfinished");
  excuse_failures(*failure_);
  for (const Pending& transfer : transfers_waiting_) transfer->abort();
  changed_.notify_all();
}

SIM_EXPORT void npusimDescribeNextCollective(const char* text) {
  t_next_purpose = {};
  if (text) std::string_view(text).copy(t_next_purpose.data(), t_next_purpose.size() - 1);
}

}  // namespace npusim::hccl
