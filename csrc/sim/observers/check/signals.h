#pragma once

namespace npusim::check {

// Explains a fault on a device address before the process dies, and serves Note [Pinned memory is mapped twice]. Any
// other fault goes on to the handler that was there before. Calling this again steps in front of a newer handler.
void install_signal_handlers();

}  // namespace npusim::check
