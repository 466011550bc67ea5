# shellcheck shell=bash
# Sourced by scripts/farm and scripts/test. As root on Debian it installs and starts what is missing;
# elsewhere it names it. When nothing is missing it starts no process but `cmp` and `docker version`.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

note() { echo "setup: $*" >&2; }
give_up() { note "$*"; exit 4; }
have() { command -v "$1" > /dev/null; }
may_install() { [ "$EUID" = 0 ] && have apt-get; }

install_packages() {
  may_install || give_up "please install: $*"
  note "installing $* with apt-get"
  local log
  log=$({ apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"; } 2>&1 < /dev/null) \
    || give_up "apt-get failed: ${log: -1500}"
}

find_python() {
  local candidate
  for candidate in python3 python3.14 python3.13 python3.12 python3.11; do
    "$candidate" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2> /dev/null && python=$candidate && return
  done
  return 1
}

# Takes the name of a hashed requirements file in scripts/.
set_up_python() {
  have git || install_packages git
  cmp -s "$root/scripts/$1" "$venv/$1" && [ -x "$venv/bin/python" ] && return
  (
    exec 9< "$root/scripts/setup.sh" && { ! have flock || flock 9; }  # builds are often started side by side
    cmp -s "$root/scripts/$1" "$venv/$1" && [ -x "$venv/bin/python" ] && exit
    find_python || { install_packages python3 python3-venv && find_python; } || give_up "please install Python 3.11 or newer"
    note "installing the Python packages in $venv"
    [ -x "$venv/bin/python" ] || "$python" -m venv --clear "$venv" || give_up "could not make $venv"
    log=$("$venv/bin/python" -m pip install --quiet --no-deps --require-hashes -r "$root/scripts/$1" 2>&1 < /dev/null) \
      || give_up "pip failed: ${log: -1500}"
    echo "$root" > "$("$venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')/farm.pth"
    cp "$root/scripts/$1" "$venv/$1"
  ) || exit
}

engine_answers() { docker version > /dev/null 2>&1 < /dev/null; }

set_up_docker() {
  engine_answers && return
  # An engine that the user chose is theirs to start. The farm itself says what is wrong with it.
  [ -z "${DOCKER_HOST:-}" ] && [ "$(docker context show 2> /dev/null || echo default)" = default ] || return 0
  if ! may_install; then
    have docker || note "please install Docker (on Debian: apt-get install docker.io)"
    return 0
  fi
  PATH=$PATH:/usr/sbin:/sbin
  have dockerd || install_packages docker.io iptables mmdebstrap debian-archive-keyring
  have docker || install_packages docker-cli
  have mmdebstrap || install_packages mmdebstrap debian-archive-keyring
  engine_answers && return
  if [ -d /run/systemd/system ]; then
    note "starting Docker"
    systemctl start docker
  else
    note "starting dockerd; its log is /var/log/dockerd.log"
    env -i PATH="$PATH" setsid dockerd >> /var/log/dockerd.log 2>&1 < /dev/null &
  fi
  for _ in {1..300}; do engine_answers && return; sleep 0.2; done
  give_up "Docker did not start: $(tail -n 5 /var/log/dockerd.log 2> /dev/null)"
}
