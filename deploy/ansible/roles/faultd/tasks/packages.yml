---
# Installs faultd_packages with rpm or dpkg, so that no repository is asked.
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
    not faultd_files
    or faultd_files | map('regex_replace', '.*/', 'installed ') | difference(faultd_installed.stdout_lines)
  vars:
    faultd_format: "{{ faultd_installed.stdout_lines[0] }}"
    faultd_folder: "{{ faultd_bundle }}/{{ ansible_facts.architecture }}"
    faultd_files: >-
      {{ query('fileglob', faultd_folder ~ '/*.' ~ faultd_format)
         | select('search', '/(' ~ faultd_packages | join('|') ~ ')[-_][0-9][^/]*$') | list }}
    faultd_installers:
      deb: dpkg --install --force-confold
      rpm: rpm --upgrade --replacepkgs --oldpackage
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
      changed_when: true
