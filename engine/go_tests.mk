# Programs that tests need, built beforehand: from 1.20 on, Go first compiles its own library.
build/crosscheck: engine/tests/verify/crosscheck/main.go
build/go-client: engine/tests/secrets/go_client/main.go
build/crosscheck build/go-client:
	@mkdir -p $(@D)
	@echo "  GO    $@"
	@GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$(abspath build/go-cache) CGO_ENABLED=0 \
		/usr/bin/go build -o $@ $^

test-programs: $(and $(wildcard /usr/bin/go),build/go-client)
test-programs: $(and $(wildcard /usr/bin/go),$(wildcard /usr/share/gocode/src/golang.org/x/mod),build/crosscheck)
