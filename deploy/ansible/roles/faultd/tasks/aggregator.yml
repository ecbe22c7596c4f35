---
- name: Install the aggregator
  ansible.builtin.import_tasks: packages.yml
  vars:
    faultd_packages: [fd-aggregator, fdctl]

- name: Make the certificates and tokens
  ansible.builtin.shell: |
    fdctl trust /etc/faultd/trust --host {{ faultd_address | quote }} && chown -R faultd /etc/faultd/trust
  args:
    creates: /etc/faultd/trust/server.pem
  register: faultd_keys

- name: Start the aggregator
  ansible.builtin.import_tasks: service.yml
  vars:
    faultd_daemon: [runuser, -u, faultd, --, env, ASCEND_FD_HOME_PATH=/etc/faultd, fd-aggregator]
    faultd_advice: Correct that, or faultd_aggregator_settings, and run the playbook again.
    faultd_cluster_settings:
      trust-dir: /etc/faultd/trust
      listen: tls+tcp://0.0.0.0:7440
      http: 0.0.0.0:7441
      public-url: https://{{ faultd_address }}:7441
    faultd_settings: >-
      {{ faultd_cluster_settings | combine({'webhook': faultd_webhook} if faultd_webhook else {}, faultd_aggregator_settings) }}

- name: Read the authority that the nodes must trust
  ansible.builtin.slurp:
    src: /etc/faultd/trust/ca.pem
  register: faultd_authority_file
