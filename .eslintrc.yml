root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2019}
rules:
  # A page's scripts share one scope, in which tsc finds undefined names.
  no-undef: off
  no-unused-vars: [error, {vars: local}]
  eqeqeq: error
  indent: [error, 4]
  max-len: [error, 120]
  no-eval: error
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
  # Log lines, job ids and operator names are untrusted, and must stay text.
  no-restricted-properties:
    - error
    - {property: innerHTML}
    - {property: outerHTML}
    - {property: insertAdjacentHTML}
