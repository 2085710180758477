// Everything that a device does is a Work: an operator, a copy, a fill, an event's record or wait, a collective.
#pragma once

#include <map>

#include "sim/base/error.h"
#include "sim/base/place.h"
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

// How work went into a graph.
struct Recording {
  Place place;
  std::map<const Observer*, Note> notes = {};

  // Null if the observer made none, or was not there yet.
  Note note_of(const Observer& observer) const;
};

// Work holds all that it needs, and running does not use it up.
class Work {
 public:
  struct Release {
    void operator()(Work* work) const { work->release(); }
  };
  using Ptr = std::unique_ptr<Work, Release>;
  using Touches = std::vector<Touch>;

  enum class Kind : uint8_t {
    kOperator,      // a Call
    kKernel,        // the program's own code: see Note [What a kernel touches]
    kCopy,          // a Copy
    kFill,          // a Fill
    kCollective,    // an hccl::Exchange
    kHostFunction,  // the client's, which a stream calls
    kEvent,         // a record, a wait or a reset
    kBookkeeping,   // nothing that a card would see
  };

  virtual ~Work() = default;

  // A replay has the kind of what it replays.
  virtual Kind kind() const = 0;

  // The subject, if it is of the kind that has this class, or else null.
  template <class Class>
  Class* as() {
    return kind() == Class::kKind ? static_cast<Class*>(&subject()) : nullptr;
  }

  template <class Class>
  const Class* as() const {
    return const_cast<Work*>(this)->as<Class>();
  }

  // As reports name it.
  virtual std::string name() const = 0;

  // Where the user asked for it. Ask while it is being submitted.
  virtual Place place() const;

  // Itself, or the recorded work that it replays.
  virtual Work& subject() { return *this; }
  const Work& subject() const { return const_cast<Work*>(this)->subject(); }

  // Null unless it is a replay.
  virtual const Recording* recording() const { return nullptr; }

  // Whether running it may do nothing, as in a branch of a graph.
  virtual bool is_conditional() const { return false; }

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

template <class Class, class... Arguments>
Work::Ptr make_work(Arguments&&... arguments) {
  return Work::Ptr(new Class(std::forward<Arguments>(arguments)...));
}

}  // namespace npusim
