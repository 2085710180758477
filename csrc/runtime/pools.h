// Which pool of a device's cache an allocation comes from.
//
// Note [Private pools]
// A graph replays with the addresses that it captured, so its memory must serve nothing else while it lives, even when
// its tensors are freed. So it has a pool of its own, which graphs that never run together may share. Once nothing
// retains a pool, its unused segments can be given back like any others.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Stream.h>

#include <map>

namespace npu {

struct Route {
  c10::MempoolId_t pool;
  const void* owner;
  bool is_capture;
  std::function<bool(c10::Stream)> applies;
};

// It needs the cache's lock.
class Pools {
 public:
  // The ordinary pool is {0, 0}. The latest route that applies wins.
  c10::MempoolId_t choose(c10::Stream stream) const {
    for (auto route = routes_.rbegin(); route != routes_.rend(); ++route) {
      if (route->applies(stream)) return route->pool;
    }
    return {};
  }

  void begin(Route route) { routes_.push_back(std::move(route)); }
  void end(const void* owner) {
    std::erase_if(routes_, [&](const Route& route) { return route.owner == owner; });
  }

  // No event can then be queried, and no stream waited for.
  bool is_capturing() const { return std::ranges::any_of(routes_, &Route::is_capture); }

  void retain(c10::MempoolId_t pool) { ++users_[pool]; }

  void release(c10::MempoolId_t pool) {
    if (--users_[pool] <= 0) users_.erase(pool);
  }

  int users(c10::MempoolId_t pool) const { return users_.contains(pool) ? users_.at(pool) : 0; }

 private:
  std::vector<Route> routes_;
  std::map<c10::MempoolId_t, int> users_;
};

}  // namespace npu
