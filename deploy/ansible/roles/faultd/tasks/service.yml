---
# Writes faultd_settings, and runs the daemon with them.
- name: Check and write the settings
  faultd_settings:
    path: /etc/faultd/{{ faultd_step }}.conf
    settings: "{{ faultd_settings }}"
    daemon: "{{ faultd_daemon }}"
    advice: "{{ faultd_advice }}"
  register: faultd_written

- name: Run the daemon
  ansible.builtin.systemd:
    name: fd-{{ faultd_step }}
    enabled: true
    state: "{{ 'restarted' if faultd_written.changed or faultd_keys.changed else 'started' }}"
