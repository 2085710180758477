name: npu_backend
description: Installs a simulator of Ascend NPUs, and a torch that suits it, into the job's Python.

inputs:
  client:
    description: npu_backend, torch_npu or vllm-ascend. Later steps use it unless they name another.
    default: npu_backend
  torch:
    description: The version of torch, whose CPU build is installed.
    default: 2.13.0

# Inputs reach the scripts as variables, so that they stay text.
runs:
  using: composite
  steps:
    - name: Install torch
      shell: bash
      env:
        CLIENT: ${{ inputs.client }}
        TORCH: ${{ inputs.torch }}
      run: |
        if ! [[ $CLIENT =~ ^(npu_backend|torch_npu|vllm-ascend)$ ]]; then
          echo "The input 'client' accepts npu_backend, torch_npu or vllm-ascend." >&2
          exit 1
        fi
        if ! [[ $TORCH =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]]; then
          echo "The input 'torch' accepts a version such as 2.13.0." >&2
          exit 1
        fi
        python -m pip install --quiet "torch==$TORCH+cpu" --index-url https://download.pytorch.org/whl/cpu

    # The wheel is built once for each source, torch, Python and C library.
    - name: Name the wheel
      id: name
      shell: bash
      env:
        TORCH: ${{ inputs.torch }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        source=$(find CMakeLists.txt cmake csrc npu_backend npu_tools pyproject.toml setup.py tools -type f ! -name '*.pyc' -print0 |
          LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -c1-16)
        python=$(python -c 'import platform, sysconfig; print(sysconfig.get_config_var("SOABI"), *platform.libc_ver(), sep="-")')
        echo "key=npu-backend-$source-$TORCH-$python" >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/npu-wheel
        key: ${{ steps.name.outputs.key }}

    - name: Build the wheel
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: python -m pip wheel --quiet --no-deps --wheel-dir "$RUNNER_TEMP/npu-wheel" "$GITHUB_ACTION_PATH"

    # Now, so that it is kept even if the tests fail.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/npu-wheel
        key: ${{ steps.name.outputs.key }}

    - name: Install npu_backend and the client
      shell: bash
      env:
        CLIENT: ${{ inputs.client }}
      run: |
        python -m pip install --quiet "$RUNNER_TEMP"/npu-wheel/*.whl
        if [ "$CLIENT" != npu_backend ]; then
          python -m npu_tools install-client "$CLIENT"
        fi
        echo "NPU_BACKEND_CLIENT=$CLIENT" >> "$GITHUB_ENV"
