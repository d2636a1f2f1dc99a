.PHONY: test-web

# Drives the dashboard in real browsers. It needs Chromium or Chrome, Firefox and geckodriver: see .ci/system-tools.
test-web: install
	$(BIN)/python -m pip install --quiet -c constraints.txt playwright selenium
	$(BIN)/python -m pytest tests/web/check_browser.py tests/web/check_firefox.py
