# Fourier transforms.
_fft_c2c: manual
_fft_c2c.out: write_cast(out, at::_fft_c2c(self, dim, normalization, forward))
_fft_c2r: manual
_fft_c2r.out: write_cast(out, at::_fft_c2r(self, dim, normalization, last_dim_size))
_fft_r2c: manual
_fft_r2c.out: write_cast(out, at::_fft_r2c(self, dim, normalization, onesided))
