# The scripts of one assets folder share a global scope with dom.js, so each folder is type-checked as a whole.

SCRIPTS = $(call tracked,'*/assets/*.js')
SHARED_SCRIPT := aggregator/report/assets/dom.js

.PHONY: lint-js
lint-quick: lint-js

# Debian keeps eslint's modules where only its own build of Node.js looks.
lint-js: ## Lint and type-check the pages' scripts
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(SCRIPTS)
	$(Q)for folder in $(sort $(dir $(SCRIPTS))); do \
		tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2019 --lib es2019,dom,dom.iterable \
			$(SHARED_SCRIPT) "$$folder"*.js || exit; \
	done
