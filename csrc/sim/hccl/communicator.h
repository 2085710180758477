#pragma once

#include <condition_variable>

#include "sim/hccl/header.h"
#include "sim/hccl/network.h"
#include "sim/hccl/placement.h"
#include "sim/hccl/rendezvous.h"
#include "sim/runtime/memory.h"
#include "sim/runtime/stream.h"

namespace npusim::hccl {

// Device memory that a call reads or writes.
struct Buffer {
  Buffer() = default;
  Buffer(const void* address, uint64_t count, int64_t dtype, uint64_t repeats = 1);

  // These keep the memory alive, even if Gloo is still using it after the call has been given up.
  at::Tensor bytes() const;
  at::Tensor elements() const { return bytes().view(type); }

  Span span;
  at::ScalarType type = at::kByte;
};

class Communicator;

// Work that involves other ranks: a collective, or a batch of sends and receives.
class Exchange : public Work {
 public:
  static constexpr Kind kKind = Kind::kCollective;

  Kind kind() const override { return kKind; }
  std::string name() const override { return description; }
  Touches touches() const override;
  bool may_block() const override;
  void run(Stream*) override { attempt(std::nullopt); }
  void fail(const Error& error) override;

  // Waits this long, or until the communicator breaks.
  void stall(std::chrono::duration<double> time) const;

  // Whether a buffer of it is left out.
  bool is_hollow() const;

  std::string description;
  std::vector<Buffer> sent, received;
  bool reduces = false;

 protected:
  explicit Exchange(std::shared_ptr<Communicator> comm) : comm_(std::move(comm)) {}

  // `problem` is what an observer has against the work, if anything. This has to throw it, and may first tell the
  // others.
  virtual void carry_out(const std::optional<Error>& problem) = 0;

  const std::shared_ptr<Communicator> comm_;

 private:
  void attempt(const std::optional<Error>& problem);
};

class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  using Pending = c10::intrusive_ptr<c10d::Work>;

  Communicator(Transport transport, int device) : transport_(std::move(transport)), device_(device) {}
  ~Communicator();

  int rank() const { return gloo().getRank(); }
  int size() const { return gloo().getSize(); }
  c10d::Backend& gloo() const { return *transport_.gloo; }

  // After one failure the communicator is broken, and everything else on it fails too.
  void submit(std::unique_ptr<Exchange> exchange, aclrtStream stream);

  // Collectives run in the order of the calls, and only if all ranks' headers agree.
  void submit_collective(Header header, aclrtStream stream, const Buffer& send, const Buffer& recv,
                         std::function<void()> payload);

  // For Call::carry_in.
  std::shared_ptr<Work> carrier(const Header& header, std::function<void()> payload);

  void finish(const Pending& collective);
  void finish_transfers(const std::vector<Pending>& transfers);

  // One row from each rank.
  at::Tensor gather_rows(const at::Tensor& row);

  // Numbers the transfers to, or from, one peer.
  int next_transfer(int peer, bool sending);

  std::optional<Error> failure();

  // Gives up its port, and whatever is waiting.
  void abort();

  // Once, before its first collective. See take_place().
  void settle(const std::vector<PortRange>& ports) {
    port_ = take_place(size(), device_, ports, [this](const at::Tensor& own) { return gather_rows(own); });
  }

 private:
  friend class Exchange;
  class Collective;

  // Gives whether any rank's call is hollow.
  bool compare_headers(const Header& mine, const std::optional<Error>& problem, bool is_hollow);
  void throw_if_broken();
  Error break_with(const std::string& description);

  Transport transport_;
  const int device_;
  std::shared_ptr<void> port_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Error> failure_;
  uint64_t collectives_called_ = 0;
  uint64_t collectives_done_ = 0;
  std::map<std::pair<int, bool>, int> transfers_called_;
  std::vector<Pending> transfers_waiting_;
};

// Throws unless the handle is a live one.
std::shared_ptr<Communicator> find_communicator(HcclComm handle);

// By the name that HcclGetCommName gives.
std::shared_ptr<Communicator> find_communicator(std::string_view name);

// entry(), for a function that returns an HcclResult.
template <class Body>
HcclResult hccl_entry(const char* call, Body&& body) noexcept {
  const int status = entry(call, body);
  return status <= HCCL_E_REMOTE ? static_cast<HcclResult>(status) : HCCL_E_RUNTIME;
}

}  // namespace npusim::hccl
