// The simulator's own calls. A card has none of them, so a client looks each up, and does without it if it is absent.
// npu_tools/_simulator/ has Python's side, and npusim_op.h the calls of custom operators.
#pragma once

#include "ascend/acl.h"

#pragma GCC visibility push(default)
extern "C" {

// Start-up

// The file for an aclInit that names none.
void npusimSetInitFile(const char* path);

enum { NPUSIM_PROBLEM_BYTES = 4096 };

// All that the simulator asks of Python. Each gives its answer, or else writes into `problem` and gives -1.
struct npusimCallbacks {
  // Whether a thread other than this one could still do something.
  int (*has_other_threads)(char* problem);

  // Whether a gradient scaler keeps its scale at one of these addresses.
  int (*holds_loss_scale)(char* problem, const uint64_t* addresses, size_t count);

  // Has a client that does not show its blocks as they come and go call npusimPastBlockEvent.
  int (*catch_up_on_blocks)(char* problem);

  // The first two put a group in c10d's registry: one over Gloo, or one that has no peers and moves nothing.
  int (*connect_group)(char* problem, const char* name, const char* host, int port, const char* own_address, int rank,
                       int ranks, int64_t connect_ms, int64_t timeout_ms);
  int (*make_lone_group)(char* problem, const char* name, int rank, int ranks);
  int (*forget_group)(char* problem, const char* name);

  // Runs the launch of a Triton kernel that has this number.
  int (*run_kernel)(char* problem, int64_t launch);
};

// The table has to last.
void npusimSetCallbacks(const npusimCallbacks* callbacks);

// A launch that waits for room in a queue calls this now and then, with no lock held, and fails if it returns true.
void npusimSetInterruptCheck(bool (*interrupted)());

// Where a process that is about to die says why, so that a test runner's capture cannot lose it.
aclError npusimSetLastWordsFile(int file);

// torch_npu accepts only a real SoC name, so the honest one has a call of its own.
const char* npusimGetDeviceName();

int npusimHasLegacyOperator(const char* type);

// Findings. Each is placed at the calling thread's line.

// One that raises nothing, such as a "fallback" or a "missing" name.
void npusimNoteFinding(const char* kind, const char* subject, const char* reason, const char* source);

// One that an exception of the client's shows, placed by the frames of its traceback, innermost first.
struct NpusimFrame {
  const char* file;
  const char* function;
  int line;
};
void npusimNoteFindingAt(const char* kind, const char* subject, const char* reason, const char* source,
                         const NpusimFrame* frames, size_t count);

// The program needed something that is not simulated.
void npusimNoteGap(const char* words);

// What the device has held over the run, as JSON that lasts until this thread asks again. It needs NPU_SIM_TIMELINE=1.
const char* npusimDescribeTimeline(int device);

// From now on, such a finding is accepted and does not raise. An empty subject or cause stands for any. `file` is the
// end of the path of its origin, and `code` the text of that line.
void npusimAccept(const char* kind, const char* subject, const char* cause, const char* file, const char* function,
                  const char* code);

// For a client other than torch_npu: from now on, applies the limits that torch_npu itself puts on PyTorch's ops.
// Unless `may_raise`, a call that breaks one is only a finding, even with a chip named.
aclError npusimLimitTorchOps(bool may_raise);

// For a client other than torch_npu: from now on, its backward passes hold the tensors that torch_npu's would.
aclError npusimSaveAsTorchNpu();

// Applies torch_npu's limits on sparse tensors, given the ops for which torch_npu has a kernel. Spaces separate the
// names.
aclError npusimLimitSparseOps(const char* coo_ops, const char* compressed_ops, bool may_raise);

// Hands in that torch_npu would refuse a call which no limit describes, and gives whether the caller should raise.
bool npusimRefuseCall(const char* subject, const char* reason, const char* source, bool may_raise);

// From now on, a call of one of these ops is slow. If they `fall_back` in this client, it is a fallback too.
aclError npusimWatchHostOps(const char* names, bool fall_back);

// Ends a step of a training loop, or the first step of another loop.
void npusimEndOptimizerStep(bool is_first);

// Controls

aclError npusimStartTrace(const char* path, int* token);
aclError npusimStopTrace(int token);

// Each call that turns it on needs one that turns it off.
aclError npusimCheckNan(bool is_on);

aclError npusimAddFault(const char* text, int* token);
aclError npusimRemoveFault(int token, uint64_t* strikes);

// The blocks of a client's caching allocator

bool npusimWantsBlocks();
void npusimBlockAllocated(const void* block, size_t size);
void npusimBlockFreed(const void* block);

// From the allocator's history, in order. A size of 0 is a free. The memory may have gone back to the runtime since.
void npusimPastBlockEvent(const void* block, size_t size, const char* location, bool is_in_backward, bool has_grad_mode,
                          int device);

// Checked mode. The calls after the first make it more exact, and are not worth making outside it.

bool npusimIsChecking();

// How reports name the stream.
aclError npusimNameStream(aclrtStream stream, const char* name);

// A cached block has a new owner, for whom it is unwritten.
aclError npusimRecycleBlock(void* block, size_t size, aclrtStream stream);

// The query of a caching allocator. It orders only the reuse of one block, which may be empty.
aclError npusimQueryEventForBlock(aclrtEvent event, aclrtEventRecordedStatus* status, const void* block, size_t size);

// Collectives

// The interface has no timeout for each communicator. This sets one for the next that this thread makes.
void npusimSetNextCommTimeout(int64_t milliseconds);

// Several of a client's collectives may come down to one HCCL call: a barrier and an average are both all-reduced sums.
// Ranks that say what this thread's next one stands for have to agree on that too.
void npusimDescribeNextCollective(const char* text);

// Dry runs

// A block keeps its first label.
void npusimLabelBlock(const void* block, const char* kind);

// These two give JSON, which lasts until this thread asks again.
const char* npusimDescribePeak(int device);
const char* npusimGuesses();

// A made-up value may have steered the program, at the calling thread's line.
void npusimNoteGuess(const char* what);

// Call it once. From then on large work on the CPU is skipped too.
void npusimSkipHostWork();

// These take a TensorImpl. The second is for a reader that goes to the bytes, past any op.
void npusimMakeHostTensorUnknown(void* tensor);
void npusimReadHostTensor(void* tensor);

// Kernels of this name load, or store, through pointers that come from none of their arguments.
void npusimNoteBlindKernel(const char* name, bool loads, bool stores);

// For a caller that ends the run with a forecast, which says as much.
void npusimLeaveOutDryWarning();

// Triton kernels

// `count` runs of `size` bytes, `stride` apart. Where the host finds the first is for the simulator's own use.
struct npusimRange {
  int64_t address, size, count, stride, access, host_address;
};

// If `has_turn` comes back true, the caller runs the kernel now, and then calls npusimEndKernel.
aclError npusimLaunchKernel(const char* name, int64_t number, const npusimRange* arguments, size_t count,
                            aclrtStream stream, bool* has_turn);
aclError npusimEndKernel();

// The number of a launch that will never run again, or 0.
int64_t npusimTakeRetiredKernel();

// For Python's exit: no stream starts a kernel any more. Gives how many are still running.
int npusimStopKernels();

// Applies the chip's limits to a kernel. A figure may be 0 and the dtype empty. `passed` may say what breaks a limit.
aclError npusimJudgeKernel(int64_t programs, int64_t live_bytes, int64_t buffer_bytes, const char* dtype,
                           const char* passed);

// Whether the running kernel is checked: it keeps to its arguments' own bytes, and those that it uses are followed.
bool npusimChecksKernels();

// For the running kernel. An error fails with the report, unless the kernel can go on and the run lets it.
aclError npusimReportKernelBug(const char* kind, const char* what, const char* where, const char* fix, bool is_error,
                               bool can_go_on);

// The running kernel's next group of programs: their places in the batch, in ascending order. With none, it is one
// program in its turn. See Note [Programs run together].
aclError npusimBeginPrograms(const uint16_t* order, size_t count);

enum npusimEnding : int { NPUSIM_KEEP_BATCH, NPUSIM_UNDO_BATCH, NPUSIM_UNDO_GROUP };

// `is_done` comes back false, with nothing undone, for a program in its turn that has stored too much to remember.
aclError npusimEndPrograms(int ending, bool* is_done);

// See Note [Pointers know their tensor].
enum { NPUSIM_TAG_SHIFT = 52 };

enum npusimAction : int64_t {
  NPUSIM_LOAD,
  NPUSIM_STORE,
  NPUSIM_ADD,
  NPUSIM_MAX,
  NPUSIM_MIN,
  NPUSIM_AND,
  NPUSIM_OR,
  NPUSIM_XOR,
  NPUSIM_EXCHANGE,
  NPUSIM_COMPARE_AND_SWAP,
};

// A lane's pointer is its row plus `scale` times its column. `dtype` is an aclDataType, for an atomic operation.
struct npusimAccess {
  int64_t action, dtype, itemsize, column_size, scale, rank;
};

// There are at least two. The first is that of the programs, and may be 1 for a load that all of them make alike. Rows
// do not vary along the last.
struct npusimDimension {
  int64_t size, row_stride, column_stride, mask_stride;
};

struct npusimFault {
  int64_t pointer;
  bool can_go_on;
};

enum npusimOutcome : int {
  NPUSIM_DONE,
  NPUSIM_FAILED,        // with a message
  NPUSIM_INVALID,       // nothing was touched, and the fault is filled in
  NPUSIM_OUT_OF_ORDER,  // the batch must be undone, and its programs run in turn
  NPUSIM_TOO_MANY,      // the batch must be undone, and a smaller one tried
  NPUSIM_START_AGAIN,   // the batch must be undone, and will be watched more closely
};

// A load, store or atomic operation of the running group. It gives an npusimOutcome, and is not traced. The mask may be
// null. The arrays after it have an element for each lane, except that a load's `values` is null, or one element for
// all masked lanes.
int npusimAccessFromKernel(const npusimAccess* access, const npusimDimension* dimensions, const int64_t* rows,
                           const void* columns, const void* mask, const void* values, const void* expected,
                           void* results, npusimFault* fault);

}  // extern "C"
#pragma GCC visibility pop
