#!/bin/sh
set -e
daemon=@DAEMON@

if [ "$daemon" = fd-aggregator ]; then
    if command -v systemd-sysusers >/dev/null; then
        systemd-sysusers fd-aggregator.conf
    elif ! getent passwd faultd >/dev/null; then
        useradd --system --user-group --home-dir /var/lib/faultd-aggregator --shell /usr/sbin/nologin faultd
    fi
    if command -v systemd-tmpfiles >/dev/null; then
        systemd-tmpfiles --create fd-aggregator.conf
    fi
fi

# True also for a first installation.
if deb-systemd-helper --quiet was-enabled "$daemon.service"; then
    deb-systemd-helper enable "$daemon.service" >/dev/null || true
else
    deb-systemd-helper update-state "$daemon.service" >/dev/null || true
fi
if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload >/dev/null || true
    deb-systemd-invoke restart "$daemon.service" >/dev/null || true
fi
