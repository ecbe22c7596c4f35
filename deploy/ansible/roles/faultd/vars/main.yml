---
# The names of the nodes whose agents this run has started or found running, and of those that do not report.
faultd_started: >-
  {{ groups.nodes | map('extract', hostvars) | selectattr('faultd_agent_runs', 'defined')
     | map(attribute='faultd_node') | list }}
faultd_missing: >-
  {{ faultd_started | difference(faultd_nodes.stdout | default('[]', true) | from_json
                                 | selectattr('state', 'eq', 'reporting') | map(attribute='name')) }}
