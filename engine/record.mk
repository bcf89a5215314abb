# A second verifier, on the distribution's Go packages, that the tests compare with ours.
build/crosscheck: engine/tests/verify/crosscheck/main.go
	@mkdir -p $(@D)
	@echo "  GO    $@"
	@GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$(abspath build/go-cache) CGO_ENABLED=0 \
		/usr/bin/go build -o $@ $<

test-programs: $(and $(wildcard /usr/bin/go),$(wildcard /usr/share/gocode/src/golang.org/x/mod),build/crosscheck)
