#!/bin/bash
# Prepares a privileged container to be a kind node, then starts systemd.
set -euo pipefail

# Nothing may leave the machine, from the first pod on.
ip route del default || true

mount -o remount,ro /sys
mount --make-rshared /
rm -f /etc/machine-id
systemd-machine-id-setup

# The kubelet and systemd write these, and they are host-wide. Give them private copies.
mkdir -p /run/private-sysctl
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes fs/file-max fs/nr_open; do
  [[ -e /proc/sys/$setting ]] || continue
  copy=/run/private-sysctl/${setting//\//.}
  cat "/proc/sys/$setting" > "$copy"
  mount --bind "$copy" "/proc/sys/$setting"
done

# kind sets the kubelet's cgroup root to /kubelet, which must exist with every controller.
if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
  # A cgroup v2 that holds processes can't hand controllers down.
  mkdir -p /sys/fs/cgroup/init.scope
  echo $$ > /sys/fs/cgroup/init.scope/cgroup.procs
  for group in /sys/fs/cgroup /sys/fs/cgroup/kubelet /sys/fs/cgroup/kubelet.slice; do
    mkdir -p $group
    sed -E 's/([^ ]+)/+\1/g' $group/cgroup.controllers > $group/cgroup.subtree_control
  done
else
  mount --make-rprivate /sys/fs/cgroup
  for tree in $(findmnt --list --noheadings --types cgroup --output TARGET); do
    for group in "$tree/kubelet" "$tree/kubelet.slice"; do
      mkdir -p "$group"
      if [[ -f $tree/cpuset.cpus ]]; then
        cat "$tree/cpuset.cpus" > "$group/cpuset.cpus"
        cat "$tree/cpuset.mems" > "$group/cpuset.mems"
      fi
      # systemd removes empty cgroups that it doesn't know, but can't remove a mount point.
      mount --bind "$group" "$group"
    done
  done
  # It also removes a slice's empty `devices` cgroup while the kubelet is making a pod's inside it.
  # The kubelet then leaves that pod, such as the control plane's etcd, for 10 to 15 s.
  for class in burstable besteffort; do
    group=/sys/fs/cgroup/devices/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-$class.slice
    mkdir -p $group
    mount --bind $group $group
  done
fi

exec /usr/lib/systemd/systemd
