.PHONY: test-package

# Installs into fresh environments, so it downloads the dependencies.
test-package: install
	$(BIN)/python -m pytest tests/package/check_wheels.py tests/package/check_installs.py
