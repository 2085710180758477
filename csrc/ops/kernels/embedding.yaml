# Embeddings.
embedding_dense_backward:
  out = shaped({num_weights, grad_output.size(-1)}, grad_output);
  aclnnEmbeddingDenseBackward(grad_output, indices, num_weights, padding_idx, scale_grad_by_freq, out)
embedding_renorm_: aclnnEmbeddingRenorm(self, indices, max_norm, norm_type)
_embedding_bag: manual
_embedding_bag_forward_only:
  return at::_embedding_bag(weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
  include_last_offset, padding_idx)
_embedding_bag_backward: manual
_embedding_bag_per_sample_weights_backward:
  const Tensor products = widened(grad).index_select(0, offset2bag) * weight.index_select(0, indices);
  return products.sum(1).masked_fill_(indices == padding_idx, 0).to(grad.dtype())
