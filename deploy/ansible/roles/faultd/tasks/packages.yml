---
# Installs faultd_packages with rpm or dpkg, so that no repository is asked.
- name: Look for an installation from the tarball or from source
  ansible.builtin.stat:
    path: /usr/local/lib/systemd/system/fd-{{ faultd_step }}.service
  register: faultd_local_unit

- name: Check that nothing hides the packages
  ansible.builtin.assert:
    that: not faultd_local_unit.stat.exists
    fail_msg: >-
      faultd is installed in /usr/local, and systemd would go on running that. First run: systemctl disable fd-{{ faultd_step }};
      rm -f /usr/local/lib/systemd/system/fd-* /usr/local/bin/{fd-agent,fd-aggregator,fdctl}
    quiet: true

- name: See which packages are installed
  ansible.builtin.shell: |
    if rpm --query --whatprovides /bin/sh >/dev/null 2>&1; then
        echo rpm
        rpm --query --queryformat 'installed %{NAME}-%{VERSION}-%{RELEASE}.%{ARCH}.rpm\n' {{ faultd_packages | join(' ') }}
    else
        echo deb
        dpkg-query --show --showformat '${db:Status-Status} ${Package}_${Version}_${Architecture}.deb\n' \
            {{ faultd_packages | join(' ') }}
    fi
    true
  register: faultd_installed
  changed_when: false
  check_mode: false

- name: Install the packages
  when: >-
    faultd_files | length == 0
    or faultd_files | map('regex_replace', '.*/', 'installed ') | difference(faultd_installed.stdout_lines) | length > 0
  vars:
    faultd_format: "{{ faultd_installed.stdout_lines[0] }}"
    faultd_folder: "{{ faultd_bundle }}/{{ ansible_facts.architecture }}"
    faultd_files: >-
      {{ query('fileglob', faultd_folder ~ '/*.' ~ faultd_format)
         | select('search', '/(' ~ faultd_packages | join('|') ~ ')[-_][0-9][^/]*$') | list }}
    faultd_installers:
      deb: LC_ALL=C dpkg --install --force-confold --refuse-downgrade
      rpm: rpm --upgrade --replacepkgs
  block:
    - name: Check that the bundle has them
      ansible.builtin.assert:
        that: faultd_files | length == faultd_packages | length
        fail_msg: "{{ faultd_folder }} must hold one .{{ faultd_format }} of each of: {{ faultd_packages | join(', ') }}"
        quiet: true

    - name: Copy the packages
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: /var/cache/faultd-packages/
        mode: "0644"
        directory_mode: "0755"
      loop: "{{ faultd_files }}"

    - name: Run the installer
      ansible.builtin.shell: |
        cd /var/cache/faultd-packages &&
        {{ faultd_installers[faultd_format] }} {{ faultd_files | map('basename') | map('quote') | join(' ') }} &&
        rm -r /var/cache/faultd-packages
      register: faultd_installer
      changed_when: true
      # An older release refuses a newer one's database and spool.
      failed_when: faultd_installer.rc != 0 or 'will not downgrade' in faultd_installer.stderr
