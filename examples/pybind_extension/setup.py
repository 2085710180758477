from setuptools import find_packages, setup

from npu_backend.cpp_extension import BuildExtension, NpuExtension

setup(
    name="npu_add",
    version="1.0",
    packages=find_packages(),
    ext_modules=[NpuExtension("npu_add._C", ["csrc/add.cpp"])],
    cmdclass={"build_ext": BuildExtension},
)
