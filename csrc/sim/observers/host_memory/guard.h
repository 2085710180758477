// Note [The host's memory]
// A device may have more memory than the host, and its pages cost nothing until they are written. So work that would
// write more than the host has left fails, and zeros are not written to pages that hold nothing else.
#pragma once

namespace npusim::host_memory {

// Call it after the other observers have started, so that it does not see work that they skip. It starts to observe
// only once the process has allocated enough to matter.
void guard();

}  // namespace npusim::host_memory
