---
- name: Check that the aggregator takes part
  ansible.builtin.assert:
    that: hostvars[faultd_aggregator].faultd_authority_file is defined
    fail_msg: The aggregator makes the tokens, so add it to --limit, as in --limit worker-1,aggregator
    quiet: true
  run_once: true # noqa: run-once[task]

- name: Find the node's name
  ansible.builtin.set_fact:
    faultd_node: "{{ faultd_agent_settings.node | default(ansible_facts.nodename) }}"

- name: Check that no two nodes have one name
  ansible.builtin.assert:
    that: faultd_names | unique | length == faultd_names | length
    fail_msg: "Give each node a host name of its own: {{ faultd_names | sort | join(' ') }}"
    quiet: true
  vars:
    faultd_names: "{{ ansible_play_hosts | map('extract', hostvars, 'faultd_node') | list }}"
  run_once: true # noqa: run-once[task]

- name: Install the agent
  ansible.builtin.import_tasks: packages.yml
  vars:
    faultd_packages: [fd-agent]

- name: See whose token the node has
  ansible.builtin.shell: if [ -s /etc/faultd/node.token ]; then cat /etc/faultd/ca.pem; fi || true
  register: faultd_known_authority
  changed_when: false
  check_mode: false

- name: Enroll the node
  when: faultd_known_authority.stdout != faultd_authority | trim
  vars:
    faultd_authority: "{{ hostvars[faultd_aggregator].faultd_authority_file.content | b64decode }}"
  block:
    - name: Make its token
      ansible.builtin.command:
        argv: [fdctl, enroll, --trust-dir, /etc/faultd/trust, --, "{{ faultd_node }}"]
      delegate_to: "{{ faultd_aggregator }}"
      become: "{{ hostvars[faultd_aggregator].ansible_facts.user_uid != 0 }}"
      # sshd allows 10 sessions on one connection.
      throttle: 8
      changed_when: true
      no_log: true
      register: faultd_token

    # Not with copy, which would leave the token in a file on this machine for a moment.
    - name: Save the token and the authority
      ansible.builtin.shell: |
        cd /etc/faultd && read -r token && umask 077 && rm -f node.token && printf '%s\n' "$token" >node.token &&
        cat >ca.pem && chmod 644 ca.pem
      args:
        stdin: "{{ faultd_token.stdout }}\n{{ faultd_authority | trim }}"
      changed_when: true
      no_log: true
      register: faultd_keys

- name: Start the agent
  ansible.builtin.import_tasks: service.yml
  vars:
    faultd_daemon: [fd-agent]
    faultd_advice: >-
      If the aggregator is not reached, open port 7440 in its firewall. A cryptographic error means that faultd_address
      is not the one in its certificate.
    faultd_cluster_settings:
      aggregator: tls+tcp://{{ faultd_address }}:7440
      ca-file: /etc/faultd/ca.pem
      token-file: /etc/faultd/node.token
    faultd_settings: "{{ faultd_cluster_settings | combine(faultd_agent_settings) }}"

- name: Expect the node to report
  ansible.builtin.set_fact:
    faultd_agent_runs: true
