// Everything that a device does is a Work: an operator, a copy, a fill, an event's record or wait, a collective.
#pragma once

#include "sim/base/error.h"
#include "sim/runtime/memory.h"

namespace at {
class Tensor;
}

namespace npusim {

enum class Access : uint8_t { kNone, kRead, kWrite, kUpdate };

constexpr bool reads(Access access) {
  return access == Access::kRead || access == Access::kUpdate;
}

constexpr bool writes(Access access) {
  return access == Access::kWrite || access == Access::kUpdate;
}

// Memory that work reads or writes.
struct Touch {
  const Span& span;
  Access access;
  const at::Tensor* view = nullptr;  // which of the span's bytes, if not all
};

// Work holds all that it needs, and running does not use it up.
class Work {
 public:
  struct Release {
    void operator()(Work* work) const { work->release(); }
  };
  using Ptr = std::unique_ptr<Work, Release>;
  using Touches = std::vector<Touch>;

  virtual ~Work() = default;

  // As reports name it.
  virtual std::string name() const = 0;

  // Where the user asked for it, as user_site() says.
  virtual std::string site() const;

  // Itself, or the recorded work that it replays. Ask this what kind of work it is.
  virtual Work& subject() { return *this; }
  const Work& subject() const { return const_cast<Work*>(this)->subject(); }

  // For a replay, what observers noted when the work was recorded.
  virtual const Note* recording_note() const { return nullptr; }

  virtual Touches touches() const { return {}; }

  // False while it waits for a mark that nobody has submitted yet: see Note [Held streams].
  virtual bool is_ready() { return true; }

  // The mark that it sets, and the one that it waits for.
  virtual Mark* marks() const { return nullptr; }
  virtual const Mark* awaits() const { return nullptr; }

  // Whether it can wait for something outside its stream, and so must not run on the caller's thread.
  virtual bool may_block() const { return false; }

  // It has its place in a stream: nothing can refuse it any more. Recorded work is admitted at each replay.
  virtual void admitted() {}

  // The stream is null if the host does the work.
  virtual void run(Stream* stream) = 0;

  // Called instead of run() if an observer objects at the last moment.
  virtual void fail(const Error& error) { throw error; }

 protected:
  virtual void release() { delete this; }
};

template <class Kind, class... Arguments>
Work::Ptr make_work(Arguments&&... arguments) {
  return Work::Ptr(new Kind(std::forward<Arguments>(arguments)...));
}

}  // namespace npusim
