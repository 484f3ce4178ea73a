# What `run` and `bench` share: the pinned clients, and running with loopback only.

clients=(
  @anthropic-ai/claude-code@2.1.358
  @anthropic-ai/mcpb@2.1.2
  @github/copilot@1.0.102
  @google/gemini-cli@0.72.0
  @modelcontextprotocol/server-everything@2026.8.31
  @openai/codex@0.177.4
  add-mcp@2.4.0
  bun@1.5.0
  mcp-remote@0.18.3
  opencode-ai@1.19.5
)
# Its command is `opencode` too, so it has a prefix of its own.
opencode2=@opencode/cli@2.2.5
# The published schemas of the audit's reports, and a validator.
schemas=(
  @cyclonedx/cyclonedx-library@10.5.1
  @microsoft/jest-sarif@1.0.0-beta.0
  ajv@8.21.0
  ajv-draft-04@1.0.0
  ajv-formats@3.0.1
)
uv=0.14.0
# The clients of tests/real/more, which run on a newer Node.js and Python than the others.
more_from_conda=(crush=0.46.1 nodejs=26.10.0 python=3.12.15)
more_from_npm=(
  @augmentcode/auggie@0.36.0
  @cline/cli-linux-x64@3.0.76
  @continuedev/cli@1.5.47
  @earendil-works/pi-coding-agent@1.11.0
  @factory/cli-linux-x64@0.225.2
  @kilocode/cli-linux-x64@7.7.9
  @moonshot-ai/kimi-code@2.11.1
  @qwen-code/qwen-code@0.24.4
)
more_from_pypi=(mistral-vibe==3.0.2 openhands==1.16.0)
export RIGGER_TEST_CLIENTS="${RIGGER_TEST_CLIENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/rigger-ci/clients}"

step() {
  printf '\n==> %s\n' "$*"
  "$@"
}

# Takes PROGRAM:PACKAGE or /FILE:PACKAGE pairs. Without root it only says what is missing.
install_system_packages() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%:*}" >/dev/null || [[ $pair == /* && -e ${pair%:*} ]] || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  if ((EUID == 0)) && command -v apt-get >/dev/null; then
    step apt-get update -qq
    DEBIAN_FRONTEND=noninteractive step apt-get install -qq --no-install-recommends "${missing[@]}"
  else
    echo "note: these packages are not installed: ${missing[*]}" >&2
  fi
}

# Takes an npm prefix and pinned packages.
are_installed() {
  local client version
  for client in "${@:2}"; do
    version=$(npm --prefix "$1/node_modules/${client%@*}" pkg get version 2>/dev/null) || return 1
    [[ ${version//\"/} == "${client##*@}" ]] || return 1
  done
}

# With loopback only, no client can update itself or phone home, and no test can rely on a network.
offline() {
  local loopback='ip link set lo up && exec "$@"'
  if unshare -n sh -c "$loopback" sh true 2>/dev/null; then
    unshare -n sh -c "$loopback" sh "$@"
  else
    echo "note: network namespaces are not permitted here, so the network stays reachable" >&2
    "$@"
  fi
}

install_pinned() {
  are_installed "$@" && return
  mkdir -p "$1"
  step npm install --prefix "$1" --save-exact --no-audit --no-fund "${@:2}"
}

install_uv() {
  local folder=$RIGGER_TEST_CLIENTS/uv
  [[ $("$folder/bin/uv" --version 2>/dev/null) == "uv $uv "* ]] && return
  step pip3 install --quiet --upgrade --only-binary :all: --target "$folder" "uv==$uv"
}

install_clients() {
  install_pinned "$RIGGER_TEST_CLIENTS" "${clients[@]}"
  install_pinned "$RIGGER_TEST_CLIENTS/opencode2" "$opencode2"
  install_pinned "$RIGGER_TEST_CLIENTS/schemas" "${schemas[@]}"
}

# Takes a folder, the pins that it is to hold, and after `--` the command that fills it anew.
install_once() {
  local folder=$1 pins=()
  shift
  while [[ $1 != -- ]]; do pins+=("$1") && shift; done
  [[ $(cat "$folder/.pins" 2>/dev/null) == "${pins[*]}" ]] && return
  rm -rf "$folder"
  step "${@:2}" "$folder" "${pins[@]}"
  echo "${pins[*]}" >"$folder/.pins"
}

# Each takes a folder and pins.
from_conda() {
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

from_npm() {
  mkdir -p "$1"
  npm install --ignore-scripts --save-exact --no-audit --no-fund --loglevel error --prefix "$@"
}

from_pypi() {
  local uv=$RIGGER_TEST_CLIENTS/uv/bin/uv
  "$uv" venv --quiet --python "$RIGGER_TEST_CLIENTS/more/conda/bin/python" "$1"
  "$uv" pip install --quiet --python "$@"
}

has_more_clients() {
  [[ $(uname -sm) == "Linux x86_64" ]] && command -v micromamba >/dev/null
}

install_more_clients() {
  local more=$RIGGER_TEST_CLIENTS/more pin
  mkdir -p "$more"
  install_once "$more/npm" "${more_from_npm[@]}" -- from_npm &
  local npm=$!
  install_once "$more/conda" "${more_from_conda[@]}" -- from_conda
  for pin in "${more_from_pypi[@]}"; do
    install_once "$more/${pin%==*}" "$pin" -- from_pypi
  done
  wait "$npm"
}
