#pragma once

namespace npusim::check {

// Starts to look for replays that touch memory whose tensor is gone.
void watch_graphs();

}  // namespace npusim::check
