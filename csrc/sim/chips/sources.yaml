# Where the facts come from. docs/chips.md gives the licences, and the rule by which a fact becomes a limit.
api: torch_npu's API pages (Ascend/pytorch, docs/zh/api/native_api)
custom: torch_npu's pages on fused operators (Ascend/op-plugin, docs/zh/custom_APIs)
docstrings: torch_npu's docstrings of fused operators (torch_npu/_op_plugin_docs.py)
op-plugin: torch_npu's kernels (Ascend/op-plugin, op_plugin/ops/opapi)
op-plugin-branches: the release branches of Ascend/op-plugin, with COMPATIBILITY.en.md in Ascend/pytorch
torch-npu: torch_npu's runtime (Ascend/pytorch, torch_npu/csrc)
skips: the tests that torch_npu skips (Ascend/pytorch, test/unsupported_test_cases)
diopi: DeepLink-org/DIOPI, impl/ascend
torch-fl: flagos-ai/Torch-FL, docs/vendors/ascend and scripts/codegen_ascend.py
triton-ascend: Ascend/triton-ascend, docs/en (migrate_from_gpu.md and programming_guide.md)
triton-ascend-api: Ascend/triton-ascend, docs/zh/triton_api (the dtypes of load, store and cast)
msprof-analyze: the AI CPU rules of Ascend/msprof-analyze, which stop at CANN 8.0
hami: Project-HAMi/ascend-device-plugin, ascend-device-configmap.yaml

# Public threads. Most quote a card's own message.
ascend-45: Ascend/pytorch issue 45
ascend-100: Ascend/pytorch issue 100
ascend-158: Ascend/pytorch issue 158
ascend-sglang-754: Ascend/sglang issue 754
deepseek-v3-903: deepseek-ai/DeepSeek-V3 pull request 903
diffusers-10428: huggingface/diffusers issue 10428
diffusers-12979: huggingface/diffusers pull request 12979
diffusers-13490: huggingface/diffusers pull request 13490
flaggems-3267: flagos-ai/FlagGems issue 3267
flaggems-vllm-818: flagos-ai/FlagGems-vllm pull request 818
llamafactory-4165: hiyouga/LlamaFactory issue 4165
llamafactory-4277: hiyouga/LlamaFactory issue 4277
llamafactory-5491: hiyouga/LlamaFactory issue 5491
llamafactory-7522: hiyouga/LlamaFactory issue 7522
mineru-5312: opendatalab/MinerU issue 5312
pto-dsl-109: huawei-csl/pto-dsl pull request 109
sglang-14159: sgl-project/sglang issue 14159
sglang-26146: sgl-project/sglang pull request 26146
sglang-28635: sgl-project/sglang pull request 28635
sglang-29838: sgl-project/sglang issue 29838
triton-ascend-302: triton-lang/triton-ascend issue 302
verl-7950: verl-project/verl issue 7950
vllm-ascend-1127: vllm-project/vllm-ascend issue 1127
vllm-ascend-1670: vllm-project/vllm-ascend issue 1670
vllm-ascend-6285: vllm-project/vllm-ascend issue 6285
vllm-ascend-1619: vllm-project/vllm-ascend pull request 1619
vllm-ascend-6524: vllm-project/vllm-ascend issue 6524
vllm-ascend-6573: vllm-project/vllm-ascend issue 6573
vllm-ascend-6636: vllm-project/vllm-ascend issue 6636
vllm-ascend-9632: vllm-project/vllm-ascend pull request 9632
vllm-ascend-9848: vllm-project/vllm-ascend pull request 9848
vllm-ascend-10014: vllm-project/vllm-ascend issue 10014
vllm-ascend-10287: vllm-project/vllm-ascend pull request 10287
vllm-ascend-11191: vllm-project/vllm-ascend pull request 11191
vllm-ascend-16058: vllm-project/vllm-ascend pull request 16058
vllm-ascend-16865: vllm-project/vllm-ascend issue 16865
vllm-omni-4911: vllm-project/vllm-omni issue 4911
vllm-omni-6571: vllm-project/vllm-omni pull request 6571
vllm-omni-6664: vllm-project/vllm-omni pull request 6664
