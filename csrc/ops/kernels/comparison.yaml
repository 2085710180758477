# Comparisons and logic.
eq.Scalar: aclnnEqScalar(self, other, out)
eq.Tensor: aclnnEqTensor(self, other, out)
ne.Scalar: aclnnNeScalar(self, other, out)
ne.Tensor: aclnnNeTensor(self, other, out)
lt.Scalar: aclnnLtScalar(self, other, out)
lt.Tensor: aclnnLtTensor(self, other, out)
le.Scalar: aclnnLeScalar(self, other, out)
le.Tensor: aclnnLeTensor(self, other, out)
gt.Scalar: aclnnGtScalar(self, other, out)
gt.Tensor: aclnnGtTensor(self, other, out)
ge.Scalar: aclnnGeScalar(self, other, out)
ge.Tensor: aclnnGeTensor(self, other, out)

logical_and: pointwise_bool(self, other); aclnnLogicalAnd(self, other, out)
logical_or: pointwise_bool(self, other); aclnnLogicalOr(self, other, out)
logical_xor: pointwise_bool(self, other); aclnnLogicalXor(self, other, out)

equal: return self.sizes() == other.sizes() && self.eq(other).all().item<bool>()
isin.Scalar_Tensor: return test_elements.eq(element).any().ne(invert)
isin.Tensor_Scalar: aclnnIsInTensorScalar(elements, test_element, assume_unique, invert, out)
isin.Tensor_Tensor: manual
_assert_async: TORCH_CHECK(self.is_nonzero(), "Expected Tensor with single nonzero value, but got zero")
_assert_async.msg: TORCH_CHECK(self.is_nonzero(), assert_msg)
