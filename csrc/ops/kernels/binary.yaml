# Pointwise ops of two or three operands.
add.Tensor:
  in_place() && is_number(other, self): aclnnInplaceAdds(self, other.item(), alpha)
  in_place(): aclnnInplaceAdd(self, other, alpha)
  is_number(other, self): aclnnAdds(self, other.item(), alpha, out)
  else: aclnnAdd(self, other, alpha, out)
