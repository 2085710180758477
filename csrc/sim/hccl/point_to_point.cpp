// Send and receive. A send waits for its receive, and all the items of a batch proceed together.
#include "sim/hccl/communicator.h"
#include "sim/runtime/page_move.h"

namespace npusim::hccl {
namespace {

struct Transfer {
  // Each transfer takes three of Gloo's tags.
  enum Message { kSendersHeader, kReceiversHeader, kPayload };

  Header header;
  Buffer buffer;
  int number = 0;

  bool sends() const { return header.kind == Kind::kSend; }
  int peer() const { return static_cast<int>(header.root); }

  Communicator::Pending post(Communicator& comm, bool outgoing, Message message, const at::Tensor& tensor) const {
    std::vector tensors{tensor};
    const int tag = 3 * number + message;
    return outgoing ? comm.gloo().send(tensors, peer(), tag) : comm.gloo().recv(tensors, peer(), tag);
  }
};

void expect_match(const Communicator& comm, const Transfer& mine, const Header& theirs) {
  SIM_CHECK(mine.header.dtype == theirs.dtype && mine.header.count == theirs.count, HCCL_E_PARA,
            "the ranks disagree: rank ", comm.rank(), " called ", mine.header.describe(), "; rank ", mine.peer(),
            " called ", theirs.describe());
}

void copy_to_self(const Communicator& comm, const Transfer& transfer, const std::vector<Transfer>& batch) {
  const auto partner = std::ranges::find_if(batch, [&](const Transfer& other) {
    return other.peer() == comm.rank() && other.sends() != transfer.sends() && other.number == transfer.number;
  });
  SIM_CHECK(partner != batch.end(), HCCL_E_PARA, "a rank's transfer to itself needs both halves in one batch");
  expect_match(comm, transfer, partner->header);
  if (!transfer.sends() && !is_left_out(transfer.buffer.span.size))
    transfer.buffer.bytes().copy_(partner->buffer.bytes());
}

void transfer_all(Communicator& comm, std::vector<Transfer> batch) {
  for (const Transfer& transfer : batch) {
    if (transfer.peer() == comm.rank()) copy_to_self(comm, transfer, batch);
  }
  std::erase_if(batch, [&](const Transfer& transfer) { return transfer.peer() == comm.rank(); });

  std::vector<Communicator::Pending> headers, payloads;
  std::vector<at::Tensor> replies;
  for (const Transfer& t : batch) {
    const auto mine = t.sends() ? Transfer::kSendersHeader : Transfer::kReceiversHeader;
    const auto theirs = t.sends() ? Transfer::kReceiversHeader : Transfer::kSendersHeader;
    headers.push_back(t.post(comm, true, mine, t.header.pack()));
    headers.push_back(t.post(comm, false, theirs, replies.emplace_back(t.header.pack())));
  }
  comm.finish_transfers(headers);
  for (size_t i = 0; i < batch.size(); ++i) expect_match(comm, batch[i], Header::unpack(replies[i]));
  const auto pages = keep_pages_in_place();
  for (const Transfer& t : batch) {
    if (t.header.count && !is_left_out(t.buffer.span.size))
      payloads.push_back(t.post(comm, t.sends(), Transfer::kPayload, t.buffer.bytes()));
  }
  comm.finish_transfers(payloads);
}

class Batch final : public Exchange {
 public:
  Batch(std::shared_ptr<Communicator> comm, c10::ArrayRef<HcclSendRecvItem> items) : Exchange(std::move(comm)) {
    std::vector<std::string> descriptions;
    for (const HcclSendRecvItem& item : items) {
      SIM_CHECK(item.peer < static_cast<uint32_t>(comm_->size()), HCCL_E_PARA, "the peer is ", item.peer,
                ", but there are ", comm_->size(), " ranks");
      const auto kind = item.direction == HCCL_SEND ? hccl::Kind::kSend : hccl::Kind::kRecv;
      const Header header{kind, item.dtype, static_cast<int64_t>(item.count), Header::kNone, item.peer};
      counter_of_calls(header.name()).add_one();
      const Transfer& transfer = transfers_.emplace_back(Transfer{header, Buffer(item.buffer, item.count, item.dtype)});
      (transfer.sends() ? sent : received).push_back(transfer.buffer);
      descriptions.push_back(header.describe());
    }
    description = c10::Join(" with ", descriptions);
  }

  void admitted() override {
    const std::lock_guard lock(mutex_);
    for (Transfer& transfer : numbered_.emplace_back(transfers_))
      transfer.number = comm_->next_transfer(transfer.peer(), transfer.sends());
  }

 private:
  void carry_out(const std::optional<Error>& problem) override {
    std::unique_lock lock(mutex_);
    std::vector<Transfer> batch = std::move(numbered_.front());
    numbered_.pop_front();
    lock.unlock();
    if (problem) throw *problem;
    transfer_all(*comm_, std::move(batch));
  }

  std::vector<Transfer> transfers_;
  std::mutex mutex_;
  std::deque<std::vector<Transfer>> numbered_;  // once for each replay that is queued
};

// Between HcclGroupStart and HcclGroupEnd, which may nest, a thread's transfers gather into batches.
struct OpenGroup {
  int depth = 0;
  std::map<std::pair<HcclComm, aclrtStream>, std::vector<HcclSendRecvItem>> items;
};

thread_local OpenGroup t_group;

void submit(HcclComm handle, c10::ArrayRef<HcclSendRecvItem> items, aclrtStream stream) {
  const auto comm = find_communicator(handle);
  auto batch = std::make_unique<Batch>(comm, items);
  if (t_group.depth == 0) return comm->submit(std::move(batch), stream);
  std::ranges::copy(items, std::back_inserter(t_group.items[{handle, stream}]));
}

}  // namespace
}  // namespace npusim::hccl

using namespace npusim;
using namespace npusim::hccl;

HcclResult HcclSend(void* buffer, uint64_t count, HcclDataType dtype, uint32_t peer, HcclComm comm,
                    aclrtStream stream) {
  return hccl_entry(__func__, [&] { submit(comm, HcclSendRecvItem{HCCL_SEND, buffer, count, dtype, peer}, stream); });
}

HcclResult HcclRecv(void* buffer, uint64_t count, HcclDataType dtype, uint32_t peer, HcclComm comm,
                    aclrtStream stream) {
  return hccl_entry(__func__, [&] { submit(comm, HcclSendRecvItem{HCCL_RECV, buffer, count, dtype, peer}, stream); });
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem* items, uint32_t count, HcclComm comm, aclrtStream stream) {
  return hccl_entry(__func__, [&] {
    SIM_CHECK(items, HCCL_E_PTR, "'items' is null");
    submit(comm, {items, count}, stream);
  });
}

SIM_EXPORT HcclResult HcclGroupStart() {
  return hccl_entry(__func__, [] { ++t_group.depth; });
}

SIM_EXPORT HcclResult HcclGroupEnd() {
  return hccl_entry(__func__, [] {
    SIM_CHECK(t_group.depth > 0, HCCL_E_PARA, "no group has been started");
    if (--t_group.depth > 0) return;
    for (const auto& [where, items] : std::exchange(t_group.items, {})) submit(where.first, items, where.second);
  });
}
