"""`make sanitize`: builds a copy of the project with the sanitizers named, and runs tests on that."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent.resolve()
TESTS = [
    "test/sim/test_simulator.py",
    "test/runtime/test_allocator.py",
    "test/runtime/test_reliability.py::test_eight_threads_on_several_streams_and_devices",
]
OPTIONS = {
    # Python and PyTorch leave memory to the operating system at exit, and so does the simulator, by design.
    "ASAN_OPTIONS": "detect_leaks=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # PyTorch is not instrumented, so TSan cannot see how it synchronises, and would blame its memcpy and free.
    "TSAN_OPTIONS": f"halt_on_error=1:ignore_noninstrumented_modules=1:suppressions='{ROOT}/tools/tsan.supp'",
    "OMP_NUM_THREADS": "1",
}


def library(name: str) -> str:
    return subprocess.check_output([os.environ.get("CXX", "c++"), f"-print-file-name={name}"], text=True).strip()


def main(sanitizers: str) -> None:
    copy = ROOT / "build" / f"sanitize-{sanitizers.partition(',')[0]}"
    for name in ("cmake", "csrc", "npu_backend", "npu_tools", "test", "tools"):
        shutil.rmtree(copy / name, ignore_errors=True)
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for name in ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml", "setup.py"):
        shutil.copy2(ROOT / name, copy)
    build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(build, cwd=copy, env=os.environ | {"_NPU_BACKEND_SANITIZE": sanitizers}, check=True)

    # Python does not link libstdc++, and the sanitizers have to find __cxa_throw when they start.
    preload = f"{library('libtsan.so' if sanitizers == 'thread' else 'libasan.so')} {library('libstdc++.so')}"
    for checked in "01":
        variables = os.environ | OPTIONS | {"LD_PRELOAD": preload, "PYTHONPATH": str(copy), "NPU_SIM_CHECK": checked}
        tests = TESTS if checked == "0" else TESTS[-1:]
        subprocess.run([sys.executable, "-m", "pytest", "--capture=sys", *tests], cwd=copy, env=variables, check=True)


if __name__ == "__main__":
    main(sys.argv[1])
