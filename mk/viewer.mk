# The HTML report's page, less its data, which src/render/html/html.c appends.
$(BUILD)/gen/web/viewer.html: scripts/bundle-viewer src/render/web/palette.css src/render/web/viewer \
		$(wildcard src/render/web/viewer/*)
	@mkdir -p $(@D)
	scripts/bundle-viewer > $@
