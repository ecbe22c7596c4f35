---
# The folder with x86_64/ and aarch64/.
faultd_bundle: "{{ playbook_dir }}"
faultd_aggregator: "{{ groups.aggregator[0] }}"
# The name or address by which nodes and people reach the aggregator. It goes into the certificate.
faultd_address: "{{ hostvars[faultd_aggregator].ansible_host | default(faultd_aggregator) }}"
# Where alerts go.
faultd_webhook: ""
# Further keys of aggregator.conf and agent.conf, such as {language: zh}. A list repeats a key, and [] removes it.
faultd_aggregator_settings: {}
faultd_agent_settings: {}
