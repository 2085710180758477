"""`pip install --no-build-isolation .` builds the backend ahead of time."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="toy_backend",
    py_modules=["toy_backend"],
    ext_modules=[CppExtension("_toy_kernels", ["toy_backend.cpp"])],
    cmdclass={"build_ext": BuildExtension},
)
