// The Machine's queues. EnQue and DeQue order the producer before the consumer, and FreeTensor and the next AllocTensor
// the consumer before the producer.
#include "sim/ascendc/machine.h"

namespace npusim::ascendc {

// A shipped kernel reserves too much, and never touches the excess.
void Machine::reserved(uint64_t end) {
  const bool was_within = block_->reserved <= kLocalBytes;
  block_->reserved = end;
  if (end <= kLocalBytes || !was_within) return;
  reporter_.warn({"on-chip overflow",
                  "a kernel reserves more on-chip memory than the chip has",
                  {c10::str(reporter_.statement.describe(), " brings it to ", bytes_text(end), ", and the chip has ",
                            bytes_text(kLocalBytes))},
                  "use smaller tiles, or fewer buffers. It is an error once the kernel touches the excess."});
}

int Machine::make_queue(Unit producer, Unit consumer, Local first, int buffers) {
  const auto queue = static_cast<int>(block_->queues.size());
  block_->queues.push_back({producer, consumer, static_cast<int>(block_->buffers.size()), buffers});
  const uint64_t limit = first.address < kCubeAddress ? kLocalBytes : kAddressableBytes;
  for (uint64_t i = 0; i < static_cast<uint64_t>(buffers); ++i) {
    const auto address = static_cast<uint32_t>(std::min(first.address + i * first.bytes, limit));
    block_->buffers.push_back({{address, first.bytes, static_cast<int>(block_->buffers.size())}, queue});
  }
  return queue;
}

Block::Queue& Machine::queue_at(int queue) {
  if (static_cast<size_t>(queue) >= block_->queues.size())
    refuse("a queue has no buffers", "give it some with InitBuffer first.");
  return block_->queues[queue];
}

Local Machine::allocate(int number) {
  Block::Queue& queue = queue_at(number);
  for (int tried = 0; tried < queue.buffers; ++tried) {
    Block::Buffer& buffer = block_->buffers[queue.first + queue.next];
    queue.next = (queue.next + 1) % queue.buffers;
    if (!buffer.is_free) continue;
    // It may have been freed with no DeQue.
    if (!queue.waiting.empty())
      std::erase_if(queue.waiting, [&](const auto& item) { return item.first.buffer == buffer.place.buffer; });
    buffer.is_free = false;
    buffer.taker = reporter_.statement;
    if (watch_) watch_->wait(queue.producer, buffer.released);
    return buffer.place;
  }
  std::vector details{
      c10::str(reporter_.statement.describe(), " finds all of them in use: InitBuffer gave it ", queue.buffers)};
  if (queue.buffers) {
    details.push_back(c10::str("the oldest was taken by ", block_->buffers[queue.first + queue.next].taker.describe()));
  }
  reporter_.fatal({"deadlock", "a queue has no free buffer", details,
                   "call FreeTensor on each tensor once the kernel is done with it."});
}

// Shipped kernels free a tensor through another queue, which frees the tensor's own buffer.
void Machine::release(int number, Local tensor) {
  if (static_cast<size_t>(tensor.buffer) >= block_->buffers.size()) return;
  Block::Buffer& buffer = block_->buffers[tensor.buffer];
  if (buffer.is_free) warn("a tensor is freed twice", "call FreeTensor once for each AllocTensor.");
  if (buffer.queue != number)
    warn("a tensor is freed through another queue", "free it through the one that it came from.");
  buffer.is_free = true;
  buffer.released = clock_of(buffer.queue == number ? block_->queues[number].consumer : kEveryUnit);
}

void Machine::enqueue(int number, Local tensor, Unit producer) {
  if (static_cast<size_t>(tensor.buffer) < block_->buffers.size()) {
    const Local whole = block_->buffers[tensor.buffer].place;
    if (tensor.address != whole.address) tensor = whole;
  }
  Block::Queue& queue = queue_at(number);
  // Those that nothing takes must not pile up.
  if (queue.waiting.size() > UINT8_MAX) queue.waiting.pop_front();
  queue.waiting.emplace_back(tensor, clock_of(producer));
}

Local Machine::dequeue(int number, Unit consumer) {
  Block::Queue& queue = queue_at(number);
  if (queue.waiting.empty()) {
    reporter_.fatal({"deadlock",
                     "a kernel takes a tensor from an empty queue",
                     {reporter_.statement.describe()},
                     "give each DeQue an EnQue on the same queue before it."});
  }
  const auto [tensor, clock] = queue.waiting.front();
  queue.waiting.pop_front();
  if (watch_) watch_->wait(consumer, clock);
  return tensor;
}

Core::QueueState Machine::state_of(int number) {
  const Block::Queue& queue = queue_at(number);
  const auto buffers = std::span(block_->buffers).subspan(queue.first, queue.buffers);
  return {queue.buffers, static_cast<int>(std::ranges::count(buffers, true, &Block::Buffer::is_free)),
          static_cast<int>(queue.waiting.size())};
}

}  // namespace npusim::ascendc
