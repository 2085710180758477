# Fourier transforms.
_fft_c2c: manual
_fft_c2r: manual
_fft_r2c: manual
