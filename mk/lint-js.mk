# `make lint-js` checks the style and the JSDoc types of the JavaScript. Building needs no Node.
.PHONY: lint-js
lint-js: node_modules/.package-lock.json
	node_modules/.bin/eslint --max-warnings 0 .
	node_modules/.bin/tsc
	node_modules/.bin/prettier --check --log-level warn "src/render/web/viewer/*.js"

node_modules/.package-lock.json: package.json package-lock.json
	@command -v npm >/dev/null || scripts/install-packages node
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
