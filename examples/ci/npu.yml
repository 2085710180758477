# A GitHub workflow that runs a project's tests on the simulator, under both clients. Copy it to .github/workflows/. In
# place of OWNER and COMMIT, put where you get npu_backend from. docs/gate.md has the settings for pyproject.toml.
name: npu
on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        client: [npu_backend, torch_npu]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: OWNER/npu_backend@COMMIT
        with:
          client: ${{ matrix.client }}
      - run: pip install . pytest
      - run: pytest --npu-chip 910B --npu-check --npu-devices 2 --npu-skip-gaps --npu-html npu-report.html
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: npu-report-${{ matrix.client }}
          path: npu-report.html
