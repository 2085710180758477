# A GitHub workflow that runs a project's tests on the simulator. Copy it to .github/workflows/, and set the repository
# variables NPU_BACKEND_REPOSITORY to the git URL of npu_backend and NPU_BACKEND_COMMIT to the commit to use.
name: npu
on: [push, pull_request]

permissions:
  contents: read

env:
  TORCH: "2.13.0"
  PYTHON: "3.11"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ env.PYTHON }}
      - name: Install torch
        run: pip install "torch==$TORCH" --index-url https://download.pytorch.org/whl/cpu

      # The wheel is built once for each commit, torch and Python, and is kept even if the tests fail.
      - id: wheel
        uses: actions/cache/restore@v4
        with:
          path: npu-wheel
          key: npu-backend-${{ vars.NPU_BACKEND_COMMIT }}-${{ env.TORCH }}-${{ env.PYTHON }}-${{ runner.arch }}
      - name: Build npu_backend
        if: steps.wheel.outputs.cache-hit != 'true'
        env:
          SOURCE: git+${{ vars.NPU_BACKEND_REPOSITORY }}@${{ vars.NPU_BACKEND_COMMIT }}
        run: pip wheel --no-deps --wheel-dir npu-wheel "$SOURCE"
      - if: steps.wheel.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: npu-wheel
          key: ${{ steps.wheel.outputs.cache-primary-key }}

      - name: Test
        run: |
          pip install npu-wheel/*.whl pytest
          pytest --npu-chip 910B --npu-check --npu-devices 2 --npu-report npu-report.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: npu-report
          path: npu-report.json
