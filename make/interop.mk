.PHONY: test-interop

# The example clients against a real server. `.ci/system-tools` installs their tools.
test-interop: install
	PATH="$$PATH:$(CURDIR)/build/tools/grpcurl/bin" $(BIN)/python -m pytest tests/interop/check_clients.py
