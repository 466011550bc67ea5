#!/bin/sh
# Looks after the worker on a host: under systemd where that can be used, else in a loop of its own.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$here"

if [ "$(id -u)" = 0 ]; then
  scope=--system units=/etc/systemd/system target=multi-user.target
else
  scope=--user units=$HOME/.config/systemd/user target=default.target
fi
unit=$units/farm-worker.service

has_systemd() {
  [ -d /run/systemd/system ] || return 1
  # Without lingering, a user's services end with the last login.
  [ $scope = --system ] || { loginctl --no-ask-password enable-linger && systemctl --user daemon-reload; } 2> /dev/null
}

is_running() { ! flock -n supervisor.lock true; }

stop() {
  if [ -f "$unit" ] && [ -d /run/systemd/system ]; then
    systemctl $scope disable --now farm-worker
    rm "$unit"
  elif is_running; then
    kill -TERM "-$(cat supervisor.pid)"
  fi
  flock -w 120 supervisor.lock true
}

start() {
  if has_systemd; then
    mkdir -p "$units"
    cat > "$unit" << UNIT
[Unit]
Description=farm fleet worker
After=network-online.target docker.service

[Service]
ExecStart=/bin/sh "$here/host.sh" work
Restart=always
RestartSec=2
KillMode=mixed
TimeoutStopSec=100

[Install]
WantedBy=$target
UNIT
    systemctl $scope daemon-reload
    systemctl $scope enable --quiet --now farm-worker
  else
    setsid sh "$here/host.sh" supervise >> worker.log 2>&1 < /dev/null &
    echo "There is no systemd to use, so after a reboot run: sh $here/host.sh start"
  fi
}

hold_lock() { exec 9> supervisor.lock; flock -w 2 9; }

case $1 in
  start | stop | is_running) "$1" ;;
  work) hold_lock; exec sh worker >> worker.log 2>&1 ;;
  supervise)
    hold_lock
    echo $$ > supervisor.pid
    while :; do sh worker || true; sleep 2; done
    ;;
esac
