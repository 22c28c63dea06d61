name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4 # For the tus server.
        with:
          node-version: 22
      - run: ./run test --all

  # The core's tests alone, since the tools and the databases' tests need Linux.
  core:
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: macOS
            os: macos-15
          - name: MSVC
            os: windows-2022
    name: core on ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: catchorg/Catch2
          ref: v3.7.1
          path: build/catch2/source
      - name: Install Catch2
        working-directory: build/catch2
        run: |
          cmake -S source -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_STANDARD=17
          cmake --build build --config Release --parallel 3
          cmake --install build --config Release --prefix installed
      - name: Build
        run: |
          cmake -S . -B build/core -DCMAKE_PREFIX_PATH="$GITHUB_WORKSPACE/build/catch2/installed"
          cmake --build build/core --config Release --parallel 3 --target core_tests coroutine_tests
      - name: Test
        run: ctest --test-dir build/core -C Release -L '^(core|coroutine)_tests$' --output-on-failure --no-tests=error
