---
# Installs or upgrades faultd from the bundle around this file, and sends a test alert. See docs/install.md.
- name: Look at every machine
  hosts: aggregator:nodes
  gather_subset: ["!all", "!min", platform, user]

- name: Start the aggregator
  hosts: aggregator
  gather_facts: false
  any_errors_fatal: true
  become: &unless_root "{{ ansible_facts.user_uid != 0 }}"
  roles:
    - role: faultd
      faultd_step: aggregator

- name: Start the agents
  hosts: nodes
  gather_facts: false
  become: *unless_root
  roles:
    - role: faultd
      faultd_step: agent

- name: Try it
  hosts: aggregator
  gather_facts: false
  become: *unless_root
  roles:
    - role: faultd
      faultd_step: trial
