---
- name: Take one step
  ansible.builtin.include_tasks: "{{ faultd_step }}.yml"
