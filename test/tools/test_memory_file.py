import os
import stat

from npu_tools import _memory_file


def test_a_python_without_memfd_create_makes_one(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with open(_memory_file.create("label"), "r+b", buffering=0) as file:
        file.write(b"shared")
        with open(f"/proc/self/fd/{file.fileno()}", "rb") as reopened:
            assert reopened.read() == b"shared"
        assert os.readlink(f"/proc/self/fd/{file.fileno()}") == "/memfd:label (deleted)"
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        assert not os.get_inheritable(file.fileno())
