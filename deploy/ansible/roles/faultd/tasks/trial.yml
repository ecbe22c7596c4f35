---
- name: Ask the aggregator
  environment:
    FD_SERVER: https://localhost:7441
    FD_CA_FILE: /etc/faultd/trust/ca.pem
    FD_TOKEN_FILE: /etc/faultd/trust/admin.token
  block:
    - name: Wait for the nodes to report
      ansible.builtin.command: fdctl nodes --json
      register: faultd_nodes
      until: faultd_nodes.rc == 0 and faultd_missing | length == 0
      retries: 60
      delay: 2
      changed_when: false
      failed_when: faultd_nodes.rc != 0
      ignore_errors: true

    - name: Send a test alert
      ansible.builtin.command: fdctl alerts test
      changed_when: false

- name: Check that no node is missing
  ansible.builtin.assert:
    that: faultd_missing | length == 0
    fail_msg: "Not reporting: {{ faultd_missing | join(' ') }}. Run `fd-agent --check` there."
    success_msg: "{{ faultd_started | length }} nodes report to https://{{ faultd_address }}:7441"
