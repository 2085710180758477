// Note [Races between processes]
// Shared memory carries a log of the accesses that no host has waited for yet, and an event carries its clock to other
// processes, whose streams get a place in this one's clocks. A message between hosts cannot be seen. So whatever has
// been waited for counts as ordered before all that any process submits later, and so does what precedes a collective.
// A correct program is never reported, but a race is missed if its first access has been waited for by then.
//
// Everything here needs check::lock().
#pragma once

#include "sim/observers/check/clock.h"
#include "sim/observers/check/region.h"
#include "sim/observers/check/report.h"

namespace npusim::check {

void watch_shared(Allocation& allocation, const SharedPart& part);
void stop_watching_shared(Allocation& allocation, size_t offset);

// A race with another process, if `clock` leaves one open.
std::optional<Bug> find_race_with_peer(const Touch& touch, const Region& region, const Operation& operation,
                                       const Clock& clock);

void log_for_peers(const Touch& touch, const Region& region, const Operation& operation, Stamp stamp);

// Drops what the clock covers from every log.
void tell_peers_of_wait(const Clock& clock);

// These two also need the event's lock.
void send_clock(const Clock& clock, SharedRegion& event);
Clock receive_clock(const SharedRegion& event);

}  // namespace npusim::check
