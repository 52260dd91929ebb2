name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 5 * * 1" # ComfyUI moves on, even when this does not

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      COMFYUI_DIR: ${{ github.workspace }}/ComfyUI
    defaults:
      run:
        working-directory: stemweave
    steps:
      - uses: actions/checkout@v4
        with:
          path: stemweave
      - uses: actions/checkout@v4
        with:
          repository: Comfy-Org/ComfyUI
          path: ComfyUI
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y ffmpeg
      - if: runner.os == 'Windows'
        run: choco install ffmpeg -y
      - run: python run.py exec playwright install chromium
      - if: runner.os == 'Linux'
        run: python run.py lint
      - run: python run.py test
