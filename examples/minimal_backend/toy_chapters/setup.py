"""Chapter 11. `pip wheel --no-build-isolation --no-deps .` makes a wheel of the toy with all its chapters."""

import os

import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

major, minor = torch.__version__.split(".")[:2]

setup(
    name="toy_chapters",
    version="1.0",
    package_dir={"": ".."},
    packages=["toy_chapters"],
    py_modules=["toy_backend"],
    ext_modules=[CppExtension("_toy_kernels", [os.path.abspath("all.cpp")])],
    cmdclass={"build_ext": BuildExtension},
    # The library works only with the minor version of torch that it was compiled against.
    install_requires=[f"torch=={major}.{minor}.*"],
    entry_points={"torch.backends": ["toy = toy_chapters:autoload"]},
)
