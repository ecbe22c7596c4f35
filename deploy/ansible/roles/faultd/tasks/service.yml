---
# Writes faultd_settings, and runs the daemon with them.
- name: Write the settings
  ansible.builtin.lineinfile:
    path: /etc/faultd/{{ faultd_step }}.conf
    regexp: '^\s*{{ item.key }}\s*='
    line: "{{ item.key }} = {{ item.value | string | lower if item.value is boolean else item.value }}"
  loop: "{{ faultd_settings | dict2items }}"
  # A webhook's address holds a secret.
  no_log: true
  register: faultd_written

- name: Run the daemon
  ansible.builtin.systemd:
    name: fd-{{ faultd_step }}
    enabled: true
    state: "{{ 'restarted' if faultd_written.changed or faultd_keys.changed else 'started' }}"
