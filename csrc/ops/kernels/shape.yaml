# Ops that rearrange elements.
cat: manual
flip: out = at::empty_like(self); aclnnFlip(self, dims, out)
roll: if (dims.empty()) out = like(self); else out = image_like(self); aclnnRoll(self, shifts, dims, out)
tril: aclnnTril(self, diagonal, out)
triu: aclnnTriu(self, diagonal, out)
channel_shuffle: out = image_like(self); aclnnChannelShuffle(self, groups, out)
narrow_copy.out: write_output(Form::kOut, out, self.narrow(dim, start, length))
unbind_copy.int_out: at::native::unbind_copy_int_out(self.clone(), dim, out)  # `out` may share its memory
repeat: manual
repeat_interleave.Tensor: manual
unfold_backward: out = shaped(input_sizes, grad_in); aclnnUnfoldGrad(grad_in, input_sizes, dim, size, step, out)
im2col: manual
col2im: manual

reflection_pad1d: aclnnReflectionPad1d(self, padding, out)
reflection_pad1d_backward: aclnnReflectionPad1dBackward(grad_output, self, padding, out)
reflection_pad2d:
  out = image_like(self, at::meta::replication_pad2d(self, padding).sizes()); aclnnReflectionPad2d(self, padding, out)
reflection_pad2d_backward: out = image_like(self); aclnnReflectionPad2dBackward(grad_output, self, padding, out)
reflection_pad3d: return manual
reflection_pad3d_backward: return manual
replication_pad1d: aclnnReplicationPad1d(self, padding, out)
replication_pad1d_backward: aclnnReplicationPad1dBackward(grad_output, self, padding, out)
replication_pad2d: return manual
replication_pad2d_backward: out = image_like(self); aclnnReplicationPad2dBackward(grad_output, self, padding, out)
replication_pad3d: return manual
replication_pad3d_backward: out = image_like(self); aclnnReplicationPad3dBackward(grad_output, self, padding, out)
