"""Operator packages that really run: `op new`, `op build`, and the order in which clients look."""

import json

import pytest
import torch
from helpers import (
    ours_first,
    run,
    run_function,
)

from npu_backend import cpp_extension

pytestmark = pytest.mark.simulator
EVERYTHING = {
    "op": "MixedBag",
    "input_desc": [
        {"name": "x", "type": ["fp16", "int64"], "format": ["ND"]},
        {"name": "bias", "param_type": "optional", "type": ["float"]},
        {"name": "rest", "param_type": "dynamic", "type": ["bf16", "uint8"]},
    ],
    "attr": [
        {"name": "axis", "type": "int"},
        {"name": "default", "param_type": "optional", "type": "float", "default_value": "0.5"},
        {"name": "flag", "param_type": "optional", "type": "bool", "default_value": True},
        {"name": "mode", "param_type": "optional", "type": "string", "default_value": "fast"},
        *({"name": f"some_{kind}s", "type": f"list_{kind}"} for kind in ("int", "float", "bool")),
        {"name": "pads", "param_type": "optional", "type": "list_int", "default_value": [1, 2]},
    ],
    "output_desc": [
        {"name": "y", "type": ["fp32", "int32"]},
        {"name": "z", "param_type": "dynamic", "type": ["double"]},
    ],
}
# Stands in for aclnnAdd, and fills the result with one number.
OVERRIDE = """
#include <npusim_op.h>
#include <algorithm>
using namespace npusim::op;
void check(Arguments) {}
void compute(Arguments a) { a[3].tensor().visit([&](auto y) { std::ranges::fill(y, NUMBER * a[2].real); }); }
NPUSIM_EXPORT int aclnnAddGetWorkspaceSize(aclTensor* a, aclTensor* b, aclScalar* k, aclTensor* y,
                                           uint64_t* n, aclOpExecutor** e) {
  return plan<check, compute>("aclnnAdd", {in(a), in(b), in(k), out(y)}, n, e);
}
NPUSIM_EXPORT int aclnnAdd(void* w, uint64_t n, aclOpExecutor* e, void* s) { return launch("aclnnAdd", w, n, e, s); }
"""


def add():
    x = torch.ones(2).npu()
    print(torch.add(x, x, alpha=2)[0].item(), (x * x)[0].item())


def op(*arguments, **options):
    return run("npu-backend", "op", *arguments, CXXFLAGS="-Wextra -Werror", **options)


@pytest.mark.slow
def test_a_new_project_passes_its_own_test(tmp_path):
    op("new", "AddCustom", cwd=tmp_path)
    assert "Ran 1 test" in run("python", tmp_path / "AddCustom/test/test_add_custom.py").stderr
    (header,) = tmp_path.glob("AddCustom/build_out/installed/vendors/customize/op_api/include/aclnn_add_custom.h")
    words = " ".join(header.read_text().split())
    assert "aclnnAddCustomGetWorkspaceSize( const aclTensor* x, const aclTensor* y, const aclTensor* out," in words
    assert "not empty" in op("new", "AddCustom", cwd=tmp_path, status=1).stderr

    # As the page on custom operators suggests.
    kernel = tmp_path / "AddCustom/op_kernel/add_custom.cpp"
    kernel.write_text(kernel.read_text().replace("    queue.FreeTensor(tile);\n", ""))
    result = run("npu-backend", "run", "--check", tmp_path / "AddCustom/test/test_add_custom.py", status=1)
    assert "AllocTensor" in result.stderr and "op_kernel/add_custom.cpp:" in result.stderr

    # Where only device kernels are deployed, the C++ adapter says why it cannot run.
    info = tmp_path / "card/op_impl/ai_core/tbe/config/ascend910b/aic-ascend910b-ops-info.json"
    info.parent.mkdir(parents=True)
    info.write_text('{"AddCustom": {}}')

    def program():
        source = str(tmp_path / "AddCustom/adapter/add_custom.cpp")
        cpp_extension.load("adapter", source, is_python_module=False, build_directory=str(tmp_path))
        torch.ops.customize.add_custom(torch.ones(1).npu(), torch.ones(1).npu())

    result = run_function(program, status=1, ASCEND_CUSTOM_OPP_PATH=tmp_path / "card")
    assert "Ascend C device kernels cannot run on the simulator" in result.stderr


@pytest.mark.slow
def test_a_project_from_json_that_windows_saved(tmp_path):
    text = json.dumps([EVERYTHING], indent=1).replace("\n", "\r\n")
    (tmp_path / "ops.json").write_bytes(text.encode("utf-8-sig"))
    result = op("new", "MixedBag", "--from", "ops.json", "--vendor", "my-lab", "-o", "project", cwd=tmp_path)
    assert "so this project has CPU reference kernels" in result.stderr
    run("python", "-m", "pytest", "-p", "no:cacheprovider", "test", cwd=tmp_path / "project")
    assert "list of tensors" in op("new", "A", "--from", "ops.json", "--kernel=ascendc", cwd=tmp_path, status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MixedBag", "Hypot", "Delete"])  # the C library has one, and C++ reserves the other
def test_an_ascend_c_project_for_any_description(tmp_path, name):
    plain = {"input_desc": EVERYTHING["input_desc"][:2], "output_desc": [{"name": n, "type": ["fp32"]} for n in "yz"]}
    if name != "MixedBag":
        plain["input_desc"] = [{"name": each, "type": ["fp32"]} for each in ("kernel", "tiling", "pipe")]
    (tmp_path / "ops.json").write_text(json.dumps(EVERYTHING | plain | {"op": name}))
    op("new", name, "--from", "ops.json", "--kernel", "ascendc", "-o", "project", cwd=tmp_path)
    (test,) = tmp_path.glob("project/test/test_*.py")
    run("npu-backend", "run", "--check", test)


def test_a_project_that_cannot_be_written_leaves_the_users_folder(tmp_path):
    command = "ulimit -f 2; exec npu-backend op new AddCustom -o ."
    result = run("sh", "-c", command, cwd=tmp_path, status=1, PYTHONDONTWRITEBYTECODE=1)
    assert "File too large" in result.stderr and list(tmp_path.iterdir()) == []


def test_it_reads_the_json_that_it_wrote(tmp_path):
    op("new", "AddCustom", "--vendor", "lab", cwd=tmp_path)
    op("new", "AddCustom", "--from", "AddCustom/op.json", "-o", "again", cwd=tmp_path)
    first, second = (
        {file.relative_to(root): file.read_text() for file in root.rglob("*.*")}
        for root in (tmp_path / "AddCustom", tmp_path / "again")
    )
    assert first == second and len(first) == 10
    assert "not an operator project" in op("build", tmp_path / "again/test", status=1).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"op": "no good"}, "bad operator name"),
        ({"output_desc": []}, "needs an output_desc"),
        ({"attr": [{"name": "x", "type": "int"}]}, "different name"),
        ({"attr": [{"name": "a", "type": "list_list_int"}]}, "it accepts int, float"),
        ({"attr": [{"name": "a", "type": "int", "param_type": "optional", "default_value": "x"}]}, "default_value"),
        ({"output_desc": [{"name": "y", "type": ["fp32"] * 3}]}, "one length"),
        ({"input_desc": "x"}, "must be a list"),
        ({"attrs": []}, "did you mean 'attr'?"),
        ({"attr": [{"name": "a", "type": "int", "defualt_value": 1}]}, "did you mean 'default_value'?"),
        (
            {"attr": [{"name": "a", "type": "int", "param_type": "optional", "default_value": 1.5}]},
            "is 1.5; it accepts",
        ),
        ({"attr": [{"name": "a", "type": "bool", "param_type": "optional", "default_value": [0]}]}, "such as true"),
        ({"attr": [{"name": "a", "type": "string", "default_value": "\u5747"}]}, "printable ASCII"),
        ({"OP": "Other"}, "two values"),
    ],
)
def test_bad_descriptions(tmp_path, change, cause):
    (tmp_path / "ops.json").write_text(json.dumps([EVERYTHING | change]))
    assert cause in op("new", "Project", "--from", "ops.json", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "Project").exists()


def test_other_letter_cases_keywords_and_names_that_are_taken(tmp_path):
    tensor = {"Name": "concept", "TYPE": ["FP16"]}
    (tmp_path / "ops.json").write_text(
        json.dumps({"Op": "Sort", "Input_Desc": [tensor], "output_desc": [tensor | {"Name": "y"}]})
    )
    assert "overrides the built-in aclnnSort" in op("new", "Sort", "--from", "ops.json", cwd=tmp_path).stderr
    assert "(Tensor concept_) -> (Tensor)" in (tmp_path / "Sort/python/sort/sort.py").read_text()
    assert "import random_op" in op("new", "Random", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("text", "cause"), [("[" * 200_000, "nested too deeply"), (" " * (5 << 20), "limit of 4 MiB")], ids=["deep", "huge"]
)
def test_json_past_the_limits(tmp_path, text, cause):
    (tmp_path / "ops.json").write_text(text)
    (line,) = op("new", "A", "--from", "ops.json", cwd=tmp_path, status=1).stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    "line",
    [
        "load_priority: a",
        "load_priority=a;b",
        "load_priority=a,\n b",
        "load_priority=a b",
        "load_priority=a\nload_priority=b",
    ],
)
def test_a_line_that_is_not_understood_is_not_rewritten(tmp_path, line):
    for directory in ("vendors/a", "vendors/b", "package/op_impl"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "vendors/config.ini").write_text(line)
    assert "config.ini needs one line" in op("deploy", tmp_path / "package", status=1, ASCEND_OPP_PATH=tmp_path).stderr
    assert (tmp_path / "vendors/config.ini").read_text() == line


@pytest.fixture(scope="module")
def overrides(tmp_path_factory):
    """For each of two vendors, a package that overrides aclnnAdd."""
    packages = {}
    for vendor, number in (("first", 10), ("second", 20)):
        project = tmp_path_factory.mktemp(vendor)
        op("new", "AddCustom", "--vendor", vendor, "--kernel", "cpu", "-o", project)
        (project / "op_kernel/override.cpp").write_text(OVERRIDE.replace("NUMBER", str(number)))
        packages[vendor] = op("build", project).stdout.strip()
    return packages


@ours_first
def test_lookup_order(client, overrides, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    for vendor in ("first", "second"):
        op("deploy", overrides[vendor])
    assert run_function(add, client=client).stdout == "40.0 1.0\n"
    listing = op("list").stdout
    assert (
        listing.index("1. second") < listing.index("Add: library; overrides the built-in") < listing.index("2. first")
    )
    assert "AddCustom: library, cpu; shadowed by second" in listing

    assert run(overrides["first"], "--quiet", f"--install-path={tmp_path}/by hand").stdout == "SUCCESS\n"
    script = tmp_path / "by hand/vendors/first/bin/set_env.bash"
    variable = run("bash", "-c", f"source '{script}'; printf %s \"$ASCEND_CUSTOM_OPP_PATH\"").stdout
    assert run_function(add, client=client, ASCEND_CUSTOM_OPP_PATH=variable).stdout == "20.0 1.0\n"

    op("remove", "second")
    assert run_function(add, client=client).stdout == "20.0 1.0\n"


@ours_first
def test_a_custom_operator_is_checked(client, overrides, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    op("deploy", overrides["first"])

    def program():
        x = torch.ones(4, device="npu")
        assert (x + x).tolist() == [10] * 4
        y = x + x
        with torch.npu.stream(torch.npu.Stream()), pytest.raises(RuntimeError, match=r"(?s)race.*written by aclnnAdd"):
            y + y
        with pytest.raises(RuntimeError, match=r"(?s)uninitialized.*of aclnnAdd"):
            x + torch.empty(8 << 20, device="npu")[:4]
        print("both were found")

    # `run` fails a program that has provoked bugs, so its last line shows that it got there.
    assert run_function(program, client=client, NPU_SIM_CHECK=1, status=None).stdout == "both were found\n"


def test_a_package_installs_itself_and_the_loader_reads_an_edited_config(overrides, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path))
    for package in overrides.values():
        assert run(package).stdout.endswith("SUCCESS\n")
    (tmp_path / "vendors/config.ini").write_bytes(b"\xef\xbb\xbf Load_Priority = 'gone, first ,second' # mine\r\n")
    assert run_function(add).stdout == "20.0 1.0\n"
    assert "vendors/first" in run("npu-backend", "info").stdout


def test_a_library_that_needs_a_toolkit_is_skipped(tmp_path):
    (tmp_path / "op_api/lib").mkdir(parents=True)
    (tmp_path / "card.c").write_text(
        "int NnopbaseRun(); int aclnnAdd() { return NnopbaseRun(); }"
        "int aclnnAddGetWorkspaceSize() { return NnopbaseRun(); }"
    )
    run("cc", "-shared", "-fPIC", tmp_path / "card.c", "-o", tmp_path / "op_api/lib/libcust_opapi.so")
    result = run_function(add, ASCEND_CUSTOM_OPP_PATH=tmp_path)
    assert result.stdout == "3.0 1.0\n" and "skipping an operator package" in result.stderr
