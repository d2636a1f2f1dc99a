.PHONY: test-web

# Drives the dashboard in a real browser. It needs Chromium or Chrome on PATH.
test-web: install
	$(BIN)/python -m pip install --quiet -c constraints.txt playwright
	$(BIN)/python -m pytest tests/web/check_browser.py
