// Keeps a stopped queue from being silent: see Note [torch_npu's task queue].
#pragma once

namespace npusim::task_queue {

// Once a launch has failed on the queue's thread, every use of that device raises.
void watch();

}  // namespace npusim::task_queue
