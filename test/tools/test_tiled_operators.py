"""Projects as a toolkit's users write them: a definition and a tiling function in op_host, and an Ascend C kernel."""

import json
import shutil

import pytest
import torch
from helpers import ROOT, both_clients, ours_first, run, run_function

from npu_tools import aclnn
from npu_tools._errors import UserError
from npu_tools._opp import definitions
from npu_tools._opp.project import Project

pytestmark = pytest.mark.simulator
PROJECT = ROOT / "test/programs/operator_project"


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiled")
    project = shutil.copytree(PROJECT, folder / "my project")
    # What macOS and an editor leave beside a source.
    (project / "scale/op_host/._scale.cpp").write_bytes(b"\0\5\26\7Mac OS X")
    (project / "scale/op_host/.#scale.cpp").symlink_to("someone@host.1")
    package = run("npu-backend", "op", "build", project).stdout.strip()
    run(package, f"--install-path={folder}")
    shutil.rmtree(folder / "my project")
    return folder / "vendors/lab"


def operators():
    tensors = {"x": "Tensor", "extra": "Tensor?"}
    attributes = {"divisor": "int", "real": "float", "flag": "bool", "text": "str", "ints": "int[]", "reals": "float[]"}
    launch = aclnn.Operator("aclnnProbeV2", tensors | attributes | {"seen": "Tensor"})

    def probe(x, extra=None, divisor=2, ints=(4, 5)):
        launch(x, extra, divisor, 0.5, True, "A", ints, [1.5], seen := torch.ones(12, device="npu"))
        return seen.tolist()

    return probe, aclnn.Operator("aclnnScale", {"x": "Tensor", "factor": "int"})


def use_them():
    probe, scale = operators()
    x = torch.ones(2, 7, device="npu")
    assert probe(x) == [2, 2, 7, 7, 0.5, 1, 65, 5, 1.5, 40, -1, 0]
    assert probe(x.T, x * 3, 7, None) == [2, 7, 2, 2, 0.5, 1, 65, 9, 1.5, 40, 3, 0]

    for dtype, addend in ((torch.float32, 0), (torch.int32, 1)):
        for view in (lambda t: t, lambda t: t[1], lambda t: t[:, 1::2].T, lambda t: t[:0]):
            expected = torch.arange(12, dtype=dtype).view(3, 4)
            scale(view(actual := expected.npu()), 3)
            view(expected).mul_(3).add_(addend)
            assert torch.equal(actual.cpu(), expected)

    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        scale(x[:, ::2], 2)
    scale(torch.ones(1, device="npu"), 5)  # other tiling data
    graph.replay()
    graph.replay()
    assert x[1].tolist() == [4, 1, 4, 1, 4, 1, 4]

    for divisor, cause in {
        0: r"divides by zero, at .*probe\.cpp:\d+",
        -1: r"x is float32 .2, 7., .*the tiling function returned a failure",
        -2: r"uses a null pointer, at .*probe\.cpp:\d+",
        -3: "gave 0 bytes to SetDataSize",
        -4: "gave no blocks",
    }.items():
        with pytest.raises(RuntimeError, match=cause):
            probe(x, divisor=divisor)
    with pytest.raises(RuntimeError, match=r"x is float16.*the dtypes accepted are: float32, float32; int32, int32"):
        scale(x.half(), 2)


@ours_first
def test_tiling_types_views_and_graphs(client, vendor):
    run_function(use_them, client=client, flags=["--strict", "--check"], ASCEND_CUSTOM_OPP_PATH=vendor)


@pytest.mark.slow
@both_clients
@pytest.mark.parametrize("flags", ["", "--check-nan --keep-going", "--chip 910B"])
def test_the_other_modes(client, flags, vendor):
    run_function(use_them, client=client, flags=flags.split(), ASCEND_CUSTOM_OPP_PATH=vendor)


def probe_with_no_kernel():
    probe, _ = operators()
    assert probe(torch.ones(2, 7, device="npu")) == [1] * 12


@pytest.mark.slow
@both_clients
def test_a_dry_run_gives_outputs_the_usual_stand_in(client, vendor):
    run_function(probe_with_no_kernel, client=client, flags=["--dry"], ASCEND_CUSTOM_OPP_PATH=vendor)


def test_the_package_lists_and_declares_its_operators(vendor):
    assert "ProbeV2: library, ai_core" in run("npu-backend", "op", "list", ASCEND_CUSTOM_OPP_PATH=vendor).stdout
    header = " ".join((vendor / "op_api/include/aclnn_scale.h").read_text().split())
    assert "aclnnScaleGetWorkspaceSize( const aclTensor* x, int64_t factor, uint64_t* workspace_size" in header


@pytest.mark.slow
def test_what_does_not_compile_is_named_and_can_be_left_out(tmp_path):
    project = shutil.copytree(PROJECT, tmp_path / "project")
    kernel = project / "scale/op_kernel/scale.cpp"
    kernel.write_text(kernel.read_text().replace("constexpr int kAddend = 1;", "int kAddend = AscendC::NoSuchCall();"))
    result = run("npu-backend", "op", "build", project, status=1)
    assert "not simulated" in result.stderr and "scale.cpp does not compile for x DT_INT32" in result.stderr
    assert not list(project.glob("build_out/*"))

    package = run("npu-backend", "op", "build", project, "--keep-going", "--vendor", "v", status=1).stdout.strip()
    run(package, f"--install-path={tmp_path}")
    assert [header.name for header in tmp_path.glob("vendors/v/op_api/include/*")] == ["aclnn_probe_v2.h"]


def tensor(name, types, **rest):
    plain = {"is_optional": False, "formats": [], "goes_with_any_types": False, "follows": "", "keeps_strides": False}
    return (
        {"name": name, "types": [f"DT_{each}" for each in types.split()], "not_simulated": "", "starts_at_zero": False}
        | plain
        | rest
    )


def parse(*tensors):
    operator = {"name": "A", "has_tiling": True, "attributes": [], "configs": {}}
    return definitions.parse(operator | {"inputs": tensors[:-1], "outputs": tensors[-1:]}, {})


def test_combinations_of_types():
    x, index = tensor("x", "FLOAT BF16 FLOAT"), tensor("index", "INT32 INT64", goes_with_any_types=True)
    assert [" ".join(each.types) for each in parse(x, index, tensor("y", "", follows="x")).combinations] == [
        f"DT_{value} DT_{position} DT_{value}" for value in ("FLOAT", "BF16") for position in ("INT32", "INT64")
    ]


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (tensor("x", "FLOAT BF16 INT8"), "x has 3, y has 2"),
        (tensor("x", ""), "'x' has no DataType"),
        (tensor("Y", "FLOAT"), "differ only in case"),
        (tensor('x"', "FLOAT"), "not an identifier"),
        (tensor("x", "FLOAT", not_simulated="ValueDepend"), "ValueDepend, which is not simulated"),
        (tensor("x", "FLOAT", formats=["FRACTAL_NZ"]), "a format that is not simulated"),
    ],
)
def test_bad_definitions(x, cause):
    with pytest.raises(UserError, match=cause):
        parse(x, tensor("y", "FLOAT BF16"))


@pytest.mark.parametrize(
    ("variables", "vendor"),
    [({"vendor_name": "lab"}, "lab"), ({"vendor_name": {"value": "lab"}}, "lab"), ({"vendor_name": None}, "customize")],
)
def test_the_vendor_is_that_of_the_first_preset_to_name_one(variables, vendor, tmp_path):
    (tmp_path / "op_host").mkdir()
    (tmp_path / "op_host/a.cpp").touch()
    presets = [{"name": "base", "hidden": True}, {"name": "default", "inherits": "base", "cacheVariables": variables}]
    (tmp_path / "CMakePresets.json").write_text(json.dumps({"configurePresets": presets}))
    assert Project(tmp_path).vendor() == vendor
