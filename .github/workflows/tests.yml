# This workflow has been linted, but has never run: the project has no public repository yet.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:13 # Ubuntu's Chromium is a snap, which does not start on a runner.
    timeout-minutes: 60
    env:
      # Each CUDA build of torch takes 6 GB of the runner's disk. pip prefers this index's "+cpu" build of a version.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      PIP_NO_CACHE_DIR: "1"
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: mamba-org/setup-micromamba@v3 # .ci/run creates the Python 3.12 environments of Slicer with it.
        with:
          init-shell: none
      - run: .ci/run

  library:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install -e ".[test]"
      - run: pytest -n 2 --ignore=Testing/slicer_extension # slicer-core has no build for this Python.

  extension:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12" # The version that Slicer bundles.
      - if: runner.os == 'Windows'
        name: Install a software OpenGL for VTK
        uses: pyvista/setup-headless-display-action@v4
      - run: pip install torch -r .ci/slicer-5.12.txt
      - run: pytest -n 2 Testing/slicer_extension

  self-test-in-slicer:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
        slicer: ["5.10.0", "5.12.3"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      DOWNLOAD: https://download.slicer.org/download?stability=release&version=${{ matrix.slicer }}
    steps:
      - uses: actions/checkout@v7
      - name: Get the PyTorch extension
        run: git clone --depth 1 https://github.com/fepegar/SlicerPyTorch.git "$RUNNER_TEMP/SlicerPyTorch"

      - if: runner.os == 'Linux'
        name: Install Slicer on Linux
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq xvfb libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin \
            libsm6 libxcb-cursor0
          mkdir "$RUNNER_TEMP/slicer"
          curl -fsSL "$DOWNLOAD&os=linux" | tar -xz --strip-components=1 -C "$RUNNER_TEMP/slicer"
          Xvfb :99 -screen 0 1920x1080x24 &
          {
            echo "DISPLAY=:99"
            echo "SLICER=$RUNNER_TEMP/slicer/Slicer"
          } >> "$GITHUB_ENV"

      - if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - if: runner.os == 'Windows'
        name: Install Slicer on Windows
        shell: pwsh
        run: |
          Invoke-WebRequest "${env:DOWNLOAD}&os=win" -OutFile "${env:RUNNER_TEMP}\installer.exe"
          Start-Process "${env:RUNNER_TEMP}\installer.exe" -ArgumentList "/S", "/D=C:\Slicer" -Wait
          "SLICER=C:/Slicer/Slicer.exe" >> $env:GITHUB_ENV

      - if: runner.os == 'macOS'
        name: Install Slicer on macOS
        run: |
          sudo softwareupdate --install-rosetta --agree-to-license
          curl -fsSL "$DOWNLOAD&os=macosx" -o "$RUNNER_TEMP/Slicer.dmg"
          hdiutil attach "$RUNNER_TEMP/Slicer.dmg" -mountpoint "$RUNNER_TEMP/image" <<< Y > /dev/null
          cp -R "$RUNNER_TEMP/image/Slicer.app" "$RUNNER_TEMP"
          echo "SLICER=$RUNNER_TEMP/Slicer.app/Contents/MacOS/Slicer" >> "$GITHUB_ENV"

      - name: Install PyTorch with the module's installer
        run: |
          "$SLICER" --no-splash --testing --python-script "$GITHUB_WORKSPACE/.github/install_torch.py" \
            --additional-module-paths "$GITHUB_WORKSPACE/WarpPINNFibers" "$RUNNER_TEMP/SlicerPyTorch/PyTorchUtils"
      - name: Run the self-test in a restarted Slicer
        run: |
          "$SLICER" --no-splash --testing --additional-module-path "$GITHUB_WORKSPACE/WarpPINNFibers" --python-code \
            "import WarpPINNFibers; slicer.util.selectModule('WarpPINNFibers'); WarpPINNFibers.WarpPINNFibersTest().runTest()"
