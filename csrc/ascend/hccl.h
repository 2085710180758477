// The Ascend collective interface (HCCL). Counts are in elements.
#pragma once

#include "ascend/acl.h"

#pragma GCC visibility push(default)
extern "C" {

using HcclComm = void*;

enum HcclResult : int {
  HCCL_SUCCESS = 0,
  HCCL_E_PARA = 1,
  HCCL_E_PTR = 2,
  HCCL_E_INTERNAL = 4,
  HCCL_E_NOT_SUPPORT = 5,
  HCCL_E_UNAVAIL = 7,
  HCCL_E_SYSCALL = 8,
  HCCL_E_TIMEOUT = 9,
  HCCL_E_TCP_CONNECT = 11,
  HCCL_E_RUNTIME = 15,
  HCCL_E_REMOTE = 21,
};

// Not aclDataType's numbers.
enum HcclDataType : int {
  HCCL_DATA_TYPE_INT8 = 0,
  HCCL_DATA_TYPE_INT16 = 1,
  HCCL_DATA_TYPE_INT32 = 2,
  HCCL_DATA_TYPE_FP16 = 3,
  HCCL_DATA_TYPE_FP32 = 4,
  HCCL_DATA_TYPE_INT64 = 5,
  HCCL_DATA_TYPE_UINT64 = 6,
  HCCL_DATA_TYPE_UINT8 = 7,
  HCCL_DATA_TYPE_UINT16 = 8,
  HCCL_DATA_TYPE_UINT32 = 9,
  HCCL_DATA_TYPE_FP64 = 10,
  HCCL_DATA_TYPE_BFP16 = 11,
};

enum HcclReduceOp : int { HCCL_REDUCE_SUM = 0, HCCL_REDUCE_PROD = 1, HCCL_REDUCE_MAX = 2, HCCL_REDUCE_MIN = 3 };
enum HcclSendRecvType : int { HCCL_SEND = 0, HCCL_RECV = 1 };

struct HcclRootInfo {
  char opaque[4108];
};

struct HcclSendRecvItem {
  HcclSendRecvType direction;
  void* buffer;
  uint64_t count;
  HcclDataType dtype;
  uint32_t peer;
};

HcclResult HcclGetRootInfo(HcclRootInfo* info);
HcclResult HcclCommInitRootInfo(uint32_t ranks, const HcclRootInfo* info, uint32_t rank, HcclComm* comm);
HcclResult HcclCommDestroy(HcclComm comm);
HcclResult HcclGetRankSize(HcclComm comm, uint32_t* ranks);
HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank);
HcclResult HcclGetCommName(HcclComm comm, char name[128]);
HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* error);

HcclResult HcclAllReduce(void* send, void* recv, uint64_t count, HcclDataType dtype, HcclReduceOp op, HcclComm comm,
                         aclrtStream stream);
HcclResult HcclReduce(void* send, void* recv, uint64_t count, HcclDataType dtype, HcclReduceOp op, uint32_t root,
                      HcclComm comm, aclrtStream stream);
HcclResult HcclReduceScatter(void* send, void* recv, uint64_t recv_count, HcclDataType dtype, HcclReduceOp op,
                             HcclComm comm, aclrtStream stream);
HcclResult HcclBroadcast(void* buffer, uint64_t count, HcclDataType dtype, uint32_t root, HcclComm comm,
                         aclrtStream stream);
HcclResult HcclAllGather(void* send, void* recv, uint64_t send_count, HcclDataType dtype, HcclComm comm,
                         aclrtStream stream);
HcclResult HcclScatter(void* send, void* recv, uint64_t recv_count, HcclDataType dtype, uint32_t root, HcclComm comm,
                       aclrtStream stream);
HcclResult HcclAlltoAll(const void* send, uint64_t send_count, HcclDataType send_dtype, const void* recv,
                        uint64_t recv_count, HcclDataType recv_dtype, HcclComm comm, aclrtStream stream);
// The counts and displacements are host arrays of uint64.
HcclResult HcclAlltoAllV(const void* send, const void* send_counts, const void* send_displacements,
                         HcclDataType send_dtype, const void* recv, const void* recv_counts,
                         const void* recv_displacements, HcclDataType recv_dtype, HcclComm comm, aclrtStream stream);
HcclResult HcclBarrier(HcclComm comm, aclrtStream stream);

HcclResult HcclSend(void* buffer, uint64_t count, HcclDataType dtype, uint32_t peer, HcclComm comm, aclrtStream stream);
HcclResult HcclRecv(void* buffer, uint64_t count, HcclDataType dtype, uint32_t peer, HcclComm comm, aclrtStream stream);
HcclResult HcclBatchSendRecv(HcclSendRecvItem* items, uint32_t count, HcclComm comm, aclrtStream stream);

}  // extern "C"
#pragma GCC visibility pop
