# Pointwise ops of two or three operands.
add.Tensor:
  in_place() && is_number(other, self): aclnnInplaceAdds(Out(self), other.item(), alpha)
  in_place(): aclnnInplaceAdd(Out(self), other, alpha)
  is_number(other, self): aclnnAdds(self, other.item(), alpha, out)
  else: aclnnAdd(self, other, alpha, out)
sub.Tensor:
  is_number(other, self): aclnnSubs(self, other.item(), alpha, out)
  else: aclnnSub(self, other, alpha, out)
mul.Tensor:
  is_number(other, self): aclnnMuls(self, other.item(), out)
  is_number(self, other): aclnnMuls(other, self.item(), out)
  else: aclnnMul(self, other, out)
div.Tensor:
  is_number(other, self): aclnnDivs(self, other.item(), out)
  else: aclnnDiv(self, other, out)
div.Tensor_mode:
  is_number(other, self): aclnnDivMods(self, other.item(), rounding(rounding_mode), out)
  else: aclnnDivMod(self, other, rounding(rounding_mode), out)
rsub.Tensor: return at::sub(other, self, alpha)
floor_divide:
  pointwise(self, other);
  if (is_number(other, self)) aclnnFloorDivides(self, other.item(), out); else aclnnFloorDivide(self, other, out)
fmod.Tensor: aclnnFmodTensor(self, other, out)
remainder.Tensor: aclnnRemainderTensorTensor(self, other, out)
remainder.Scalar_Tensor: return at::remainder(at::native::wrapped_scalar_tensor(self), other)
pow.Scalar: aclnnPowScalarTensor(self, exponent, out)
pow.Tensor_Scalar: aclnnPowTensorScalar(self, exponent, out)
pow.Tensor_Tensor: aclnnPowTensorTensor(self, exponent, out)
atan2: aclnnAtan2(self, other, out)
gcd: aclnnGcd(self, other, out)
logaddexp: aclnnLogAddExp(self, other, out)
logaddexp2: aclnnLogAddExp2(self, other, out)
maximum: aclnnMaximum(self, other, out)
minimum: aclnnMinimum(self, other, out)
xlogy.Tensor: aclnnXLogYTensor(self, other, out)
complex.out: resize_for_parts(out, real, imag); aclnnComplex(real, imag, out)
polar.out: resize_for_parts(out, abs, angle); aclnnPolar(abs, angle, out)

copysign.Tensor: out.copy_(at::where(operand(other).signbit(), -promoted(self).abs(), promoted(self).abs()))
fmax: out.copy_(at::where(promoted(self).ge(other) | operand(other).isnan(), promoted(self), promoted(other)))
fmin: out.copy_(at::where(promoted(self).le(other) | operand(other).isnan(), promoted(self), promoted(other)))
heaviside: out.copy_(at::where(operand(self) == 0, operand(values), (operand(self) > 0).to(out.dtype())))
hypot: out.copy_(hypotenuse(promoted(self).abs(), promoted(other).abs()))
lcm: out.copy_(promoted(self).floor_divide(at::gcd(self, other).clamp_min_(1)).mul_(other).abs_())
special_xlog1py:
  out.copy_((widened(promoted(other)).log1p() * widened(promoted(self))).masked_fill_(operand(self).eq(0) & ~operand(other).isnan(), 0))

bitwise_and.Tensor: aclnnBitwiseAndTensor(self, other, out)
bitwise_or.Tensor: aclnnBitwiseOrTensor(self, other, out)
bitwise_xor.Tensor: aclnnBitwiseXorTensor(self, other, out)
bitwise_left_shift.Tensor: aclnnLeftShift(self, other, out)
bitwise_right_shift.Tensor: aclnnRightShift(self, other, out)
__lshift__.Scalar: return at::bitwise_left_shift(self, other)
__lshift__.Tensor: return at::bitwise_left_shift(self, other)
__ilshift__.Tensor: return self.bitwise_left_shift_(other)
__rshift__.Scalar: return at::bitwise_right_shift(self, other)
__rshift__.Tensor: return at::bitwise_right_shift(self, other)
__irshift__.Tensor: return self.bitwise_right_shift_(other)

addcdiv: aclnnAddcdiv(self, tensor1, tensor2, value, out)
addcmul: aclnnAddcmul(self, tensor1, tensor2, value, out)
clamp: aclnnClamp(self, min, max, out)
clamp.Tensor: aclnnClampTensor(self, min, max, out)
clamp_max: aclnnClampMax(self, max, out)
clamp_max.Tensor: aclnnClampMaxTensor(self, max, out)
clamp_min: aclnnClampMin(self, min, out)
clamp_min.Tensor: aclnnClampMinTensor(self, min, out)
lerp.Scalar: aclnnLerps(self, end, weight, out)
lerp.Tensor: aclnnLerp(self, end, weight, out)
where.self: manual
where.self_out: manual
