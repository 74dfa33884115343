#!/usr/bin/env bash
# Runs a command in this checkout on the Node of Debian's testing suite: `scripts/on-newest-node.sh npm test`.
# With no command it only installs that Node. It needs root on Debian, and a few minutes the first time.
#
# That Node needs newer libraries than the system has, and reads parts of itself from /usr/share/nodejs. So it gets a
# Debian of its own, in a folder, and the system's Node stays as it is.
set -euo pipefail
cd "$(dirname "$0")/.."
root="${NEWEST_NODE_ROOT:-/var/cache/nestjs-firebreak/newest-node}"

if [[ ! -e "$root/installed" ]]; then
  if ! command -v debootstrap >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends debootstrap debian-archive-keyring
  fi
  mkdir -p "$root"
  # Debootstrap cannot finish an install that broke off, so each try has a new folder.
  system="$(mktemp -d "$root/debian-XXXXXX")"
  trap 'rm -rf --one-file-system "$system"' EXIT
  chmod 755 "$system"
  unshare --mount debootstrap --variant=minbase --include=nodejs testing "$system" | tail -n 5
  # Debian's npm would bring hundreds of packages more.
  npm install --global --prefix "$system/usr/local" --no-audit --no-fund npm@11
  ln -s "$(basename "$system")" "$root/installed"
  trap - EXIT
fi

(($#)) || set -- true
# The mounts are private to the command, and end with it.
exec unshare --mount bash -euc '
  system="$1"
  shift
  for folder in /proc /sys /dev "$PWD"; do
    mkdir -p "$system$folder"
    mount --rbind "$folder" "$system$folder"
  done
  cp /etc/hosts "$system/etc/hosts"
  exec chroot "$system" env --chdir="$PWD" PATH=/usr/local/bin:/usr/bin TMPDIR=/tmp \
    bash -c "node --version && exec \"\$@\"" - "$@"
' - "$(realpath "$root/installed")" "$@"
