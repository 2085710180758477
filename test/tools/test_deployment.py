"""`op deploy` and `op remove`: what they accept, what they refuse, and what they leave when things go wrong."""

import concurrent.futures
import errno
import io
import itertools
import json
import os
import shutil
import sys
import tarfile

import pytest
from helpers import (
    run,
    run_function,
)

from npu_tools import _locations
from npu_tools._errors import UserError
from npu_tools._opp import config, deploy, listing, unpack

FILES = ["op_api/include/a.h", "op_impl/ai_core/tbe/kernel/a.o", "op_proto/inc/a.h", "framework/a.so", "version.info"]
CLEAN = b"; mine\nload_priority=a,b\nother=1\n"


def make_tree(root, vendor, text="old"):
    for name in FILES:
        (path := root / "packages/vendors" / vendor / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return root


def make_run(path, *members):
    """A package in makeself's layout, from (name, content or link target) pairs."""
    with tarfile.open(fileobj=(payload := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members:
            info = tarfile.TarInfo(name if name.startswith("/") else f"packages/vendors/{name}")
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    path.write_bytes(b'#!/bin/sh\nskip="3"\nfilesizes="%d"\n' % payload.tell() + payload.getvalue())
    return path


def snapshot(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def opp(tmp_path, monkeypatch):
    """Holds the vendors a and b."""
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path / "opp"))
    for vendor in "ab":
        deploy.deploy(make_tree(tmp_path / vendor, vendor), tmp_path / "opp")
    (tmp_path / "opp/vendors/config.ini").write_bytes(CLEAN)
    return tmp_path / "opp"


def in_effect():
    """What a client that starts now would find, by priority."""
    return [{(vendor / name).read_text() for name in FILES} for vendor in listing.searched()]


def test_deploy_keeps_every_subtree_and_remove_undoes_it(opp, tmp_path):
    before = snapshot(opp)
    source = make_tree(tmp_path / "c", "c") / "packages/vendors/c"
    (source / "op_impl/link.o").symlink_to("ai_core/tbe/kernel/a.o")
    assert "cannot run on the simulator" in run("npu-backend", "op", "deploy", source).stdout
    assert snapshot(opp / "vendors/c") == snapshot(source) and (opp / "vendors/c/op_impl/link.o").is_symlink()
    assert (opp / "vendors/config.ini").read_bytes() == CLEAN.replace(b"=a", b"=c,a")
    run("npu-backend", "op", "remove", "c")
    assert snapshot(opp) == before
    assert "no vendor 'c'" in run("npu-backend", "op", "remove", "c", status=1).stderr
    assert deploy.deploy(shutil.copytree(source, tmp_path / "bare"), opp).name == "customize"


@pytest.mark.skipif(not shutil.which("makeself"), reason="needs makeself")
@pytest.mark.parametrize("compression", ["--gzip", "--nocomp", "--xz"])
def test_makeself_archives_are_unpacked_without_being_run(opp, tmp_path, compression):
    source, package = make_tree(tmp_path / "c", "c", "new"), tmp_path / "c.run"
    run("makeself", compression, "--sha256", source, package, "label", "touch", tmp_path / "ran")
    deploy.deploy(package, opp)
    assert in_effect()[0] == {"new"} and not (tmp_path / "ran").exists()
    data = package.read_bytes()
    for cause, damaged in (("truncated", data[:-9]), ("checksum", data[:-9] + b"damaged!!"), ("not a .run", data[:50])):
        package.write_bytes(damaged)
        with pytest.raises(UserError, match=cause):
            deploy.deploy(package, opp)


def library(change):
    return change((_locations.simulator() / "lib64/libopapi.so").read_bytes())


@pytest.mark.parametrize(
    ("cause", "members"),
    [
        ("leaves the target", [("c/op_api/../../../../escaped", b"x")]),
        ("leaves the target", [("c/op_api/a", b""), ("/escaped", b"x")]),
        ("leaves the target", [("c/op_api/link", "../../a")]),
        ("leaves the target", [("c/op_api/link", "/etc")]),
        ("leaves the target", [("c/op_api/up", ".."), ("c/op_api/link", "up/..")]),
        ("bad vendor name", [("c,d/op_api/a", b"")]),
        ("several vendors", [("c/op_api/a", b""), ("d/op_api/a", b"")]),
        ("none of op_api", [("c/readme", b"")]),
        ("built for machine 243", [(f"c/{unpack.LIBRARY}", library(lambda elf: elf[:18] + b"\xf3\0" + elf[20:]))]),
        ("truncated", [(f"c/{unpack.LIBRARY}", library(lambda elf: elf[:4000]))]),
        ("past the limit", [(f"c/op_api/{i}", b"") for i in range(41)]),
        ("past the limit", [("c/op_api/big", bytes(2**20 + 1))]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_change_nothing(opp, tmp_path, monkeypatch, cause, members):
    monkeypatch.setattr(unpack, "MAX_FILES", 40)
    monkeypatch.setattr(unpack, "MAX_BYTES", 2**20)
    package = make_run(tmp_path / "bad.run", *members)
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=cause):
        deploy.deploy(package, opp)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("edited", "written"),
    [
        (b"\xef\xbb\xbfload_priority=a,b\r\nx=1\r\n", b"load_priority=c,a,b\nx=1\r\n"),
        (b"#load_priority=z\n\t load_priority = a , b, ; why\n", b"#load_priority=z\n; why\nload_priority=c,a,b\n"),
        (b'x=1\rLOAD_PRIORITY="a,b"\r', b"x=1\nload_priority=c,a,b\n"),
        (b"[caf\xe9]\nload_priority=a,b", b"[caf\xe9]\nload_priority=c,a,b\n"),
    ],
)
def test_edited_configs(opp, tmp_path, edited, written):
    (opp / "vendors/config.ini").write_bytes(edited)
    assert config.priority(opp / "vendors/config.ini") == ["a", "b"]
    deploy.deploy(make_tree(tmp_path / "c", "c"), opp)
    assert (opp / "vendors/config.ini").read_bytes() == written


def test_list_reads_info_files(opp):
    info = opp / "vendors/b/op_impl/ai_core/tbe/config/ascend910b/aic-ascend910b-ops-info.json"
    info.parent.mkdir(parents=True)
    info.write_bytes(json.dumps({"Fancy": {}}).encode("utf-8-sig"))
    (opp / "vendors/stray").mkdir()
    lines = run("npu-backend", "op", "list").stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["a", "b", "ai_core;", "stray"] and "Fancy" in lines[2]


def die_at_change(step):
    changes = "open", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link", "os.chmod"
    left = iter(range(step))
    sys.addaudithook(lambda event, _: event in changes and next(left, None) is None and os._exit(9))


@pytest.mark.parametrize(
    ("vendor", "after"),
    [("a", [{"new"}, {"old"}]), ("b", [{"new"}, {"old"}]), ("c", [{"new"}, {"old"}, {"old"}]), (None, [{"old"}])],
)
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(opp, tmp_path, vendor, after):
    package = make_tree(tmp_path / "new", vendor or "a", "new")
    original = shutil.copytree(opp, tmp_path / "original")

    def program():
        for step in itertools.count():
            shutil.rmtree(opp)
            shutil.copytree(original, opp)
            if os.fork() == 0:
                die_at_change(step)
                deploy.deploy(package, opp) if vendor else deploy.remove("a", opp)
                os._exit(0)
            finished = os.wait()[1] == 0
            state = in_effect()
            assert state == after or (state == [{"old"}] * 2 and not finished), (step, state)
            deploy.deploy(package, opp)  # and the next change clears up
            assert not list(opp.glob("vendors/.*")) and "interim" not in (opp / "vendors/config.ini").read_text()
            if finished:
                break
        assert step > 10

    run_function(program, backend=False, fork=False)


def test_a_full_disk_changes_nothing(opp, tmp_path, monkeypatch):
    package, before = make_tree(tmp_path / "new", "a", "new"), snapshot(opp)
    for room in range(len(FILES) + 1):
        writes = itertools.count()

        def sync(_, writes=writes, room=room):
            if next(writes) == room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match="No space"):
            deploy.deploy(package, opp)
        assert snapshot(opp) == before


def test_deployments_at_once_all_land(opp, tmp_path):
    packages = [make_tree(tmp_path / f"v{i}", f"v{i}") for i in range(8)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda package: run("npu-backend", "op", "deploy", package), packages))
    assert sorted(config.priority(opp / "vendors/config.ini")) == ["a", "b", *(f"v{i}" for i in range(8))]
    assert in_effect() == [{"old"}] * 10
