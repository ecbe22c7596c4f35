# Wraps what package.sh has staged in %%{staged}/NAME. It uses no distribution's macros, and compiles nothing.
Name:           faultd
Version:        %{faultd_version}
Release:        %{faultd_release}
Summary:        Live fault diagnosis for Ascend NPU clusters
# rpm requires the tag. No licence has been chosen; the libraries' are in each package's copyright file.
License:        Unspecified

%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
# check-elf.sh has made sure that this is all.
%global needs AutoReqProv: no\
Requires: libc.so.6(GLIBC_2.28)(64bit) libgcc_s.so.1()(64bit) libsystemd.so.0()(64bit)

# The argument of a scriptlet counts the versions that will be installed afterwards.
%define reload_units if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi
%define after_install() if [ $1 = 1 ]; then systemctl --no-reload preset %1 >/dev/null 2>&1 || :; fi; %{reload_units}
%define before_removal() if [ $1 = 0 ]; then systemctl --no-reload disable --now %1 >/dev/null 2>&1 || :; fi
%define after_removal() %{reload_units}; if [ $1 != 0 ] && [ -d /run/systemd/system ]; then systemctl try-restart %1 || :; fi

%description
faultd names the device that stopped a training job while the job still hangs.

%package -n fd-agent
Summary:        Node agent of faultd
%{needs}
Recommends:     pciutils

%description -n fd-agent
Runs on every NPU node. Follows the ranks and their logs, polls the driver's
tools, and reports to the aggregator.

%package -n fd-aggregator
Summary:        Aggregator of faultd
%{needs}
Requires(post): systemd
Recommends:     ca-certificates

%description -n fd-aggregator
Runs once for each cluster. Stores the agents' events, keeps a verdict on every
job, sends alerts and serves the reports.

%package -n fdctl
Summary:        Command line of faultd
%{needs}
Recommends:     gzip tar

%description -n fdctl
Queries the aggregator, and diagnoses collected logs and profiles with no daemon.

%install
for name in fd-agent fd-aggregator fdctl; do
    cp -al %{staged}/$name/. %{buildroot}
    find %{staged}/$name -mindepth 1 \( -name copyright -printf '%%%%license /%%P\n' \) \
        -o \( -type f ! -path '%{staged}/*/etc/*' -printf '/%%P\n' \) \
        -o \( -type d -regex '%{staged}/[^/]*/.*/\(faultd\|doc/fd\).*' -printf '%%%%dir /%%P\n' \) >$name.files
done

%post -n fd-agent
%after_install fd-agent.service

%preun -n fd-agent
%before_removal fd-agent.service

%postun -n fd-agent
%after_removal fd-agent.service

%post -n fd-aggregator
systemd-sysusers fd-aggregator.conf
systemd-tmpfiles --create fd-aggregator.conf
%after_install fd-aggregator.service

%preun -n fd-aggregator
%before_removal fd-aggregator.service

%postun -n fd-aggregator
%after_removal fd-aggregator.service

%files -n fd-agent -f fd-agent.files
%config(noreplace) /etc/faultd/agent.conf

%files -n fd-aggregator -f fd-aggregator.files
%config(noreplace) %verify(not mode group) /etc/faultd/aggregator.conf

%files -n fdctl -f fdctl.files
