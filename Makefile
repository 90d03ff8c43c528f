ARCH ?= $(shell go env GOARCH)

# One set of flags everywhere, so that every step shares Go's build cache.
export CGO_ENABLED = 0
export GOFLAGS = -trimpath -buildvcs=false

LAB = dist/lab/lab
AS_ROOT = build/as-root.sh

.PHONY: build quick test unit simulations explorer-test deploy-test gate-test lab-test lint vulncheck \
	release-check seeds mutants vm-test selinux-test ha-test dist-test arm64-test newest-test soak fuzz \
	demo bench bench-fleet lab-image modules image push dist manifests tools clean $(LAB)

build: ## dist/taintd
	build/compile.sh dist/taintd

# The tests of every change.

quick: ## the tests that need no root and no tools, with two seeds of each simulation and a short exploration
	go vet ./...
	go test -shuffle on ./...

# The lab's tests mostly wait, so what only computes takes the idle time meanwhile. It may stand
# still for minutes, so a test that waits by the real clock has no place there.
test: tools ## the tests of every change; without root, the lab's are skipped by name
	nice -n 19 $(MAKE) -o tools simulations explorer-test deploy-test >dist/lab/idle.log 2>&1 & \
	$(MAKE) -o tools lab-test && $(MAKE) -o tools -j2 unit gate-test; busy=$$?; \
	wait $$!; idle=$$?; cat dist/lab/idle.log; [ $$busy = 0 ] && [ $$idle = 0 ]

# The race detector needs a C compiler. The benchmark runs once, to show that it still works.
RACE = $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test)
unit:
	$(RACE) -shuffle on -skip '$(SIMULATIONS)|$(EXPLORATIONS)' ./...
	go test ./pkg/health -run ^$$ -bench . -benchtime 1x

# The first line only builds, so that unit need not. Virtual time passes faster on one thread.
SIMULATIONS = TestSimulation$$|TestPatchNight$$|TestRollout$$
SIMULATE = go test ./internal/agent -count=1 -timeout 0 -v -run '$(SIMULATIONS)'
simulations:
	$(RACE) -run ^$$ ./...
	$(SIMULATE) -cpu 1 -runs 2

# unit leaves these out, since the race detector would make them too slow. The model's timelines do run under it.
EXPLORATIONS = TestEverySequenceOfEvents|TestEveryInterleavingOfCalls
EXPLORE = go test ./internal/explorer -count=1 -timeout 0 -v
explorer-test: ## every pair of events from every stage, and every interleaving of three nodes' calls
	$(EXPLORE) -whole -states 400 -racers 3

deploy-test: tools
	go -C test test -count=1 ./tools ./deploy ./mutants

gate-test: tools
	go -C test test -count=1 ./gates

# Each package has clusters of its own, so they run side by side.
LAB_PACKAGES = ./nodes ./api
LAB_TEST = go -C test test -count=1 -shuffle on -p 2 -parallel 8 -timeout 30m -v $(TESTFLAGS)
lab-test: tools
	@if $(AS_ROOT) --why 'The lab tests make namespaces, cgroups and loop mounts'; then \
		$(AS_ROOT) $(LAB) image $(ARCH) && $(LAB_TEST) -exec $(CURDIR)/$(AS_ROOT) $(LAB_PACKAGES); \
	else \
		$(LAB_TEST) $(LAB_PACKAGES); \
	fi

lint: $(LAB) ## go vet and golangci-lint on each module, and actionlint
	go vet ./... && go -C test vet -tags full ./... && go -C hack vet ./...
	lint=$$($(LAB) path golangci-lint) && for module in . test hack; do (cd $$module && $$lint run) || exit; done
	$$($(LAB) path actionlint) .github/workflows/*.yml

vulncheck: $(LAB) ## govulncheck, which asks Go's database of vulnerabilities
	$$($(LAB) path govulncheck) ./...

# The tests of a release.

RELEASE_CHECKS = lint test seeds mutants vm-test ha-test dist-test arm64-test newest-test
release-check: ## all of RELEASE_CHECKS, one after another; it goes on after a failure, and names those at the end
	@failed=; for check in $(RELEASE_CHECKS); do CI=true $(MAKE) $$check || failed="$$failed $$check"; done; \
	[ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }

seeds: ## the longest races and more starts of the explorer; twenty seeds of each simulation, and two under the race detector
	$(EXPLORE) -whole -states 400 -racers 3 -long
	$(SIMULATE) -cpu 1 -runs 20 & plain=$$!; \
	$(RACE) ./internal/agent -count=1 -timeout 0 -run '$(SIMULATIONS)'; raced=$$?; \
	wait $$plain && [ $$raced = 0 ]

mutants: ## each safeguard is taken out in turn, and a test must then fail
	go -C test test -count=1 -timeout 0 -v -tags full ./mutants $(TESTFLAGS)

# Debian 13 has Linux 6.12, and Debian 12 has 6.1.
DEBIAN ?= trixie bookworm
FULL_TEST = go -C test test -count=1 -shuffle on -timeout 60m -v -tags full $(TESTFLAGS)
vm-test: lab-image ## the tests in the virtual machine, on each Debian; and one under enforcing SELinux
	for suite in $(DEBIAN); do \
		$(AS_ROOT) $(LAB) guest $$suite && $(FULL_TEST) -exec $(CURDIR)/$(AS_ROOT) ./vm -debian $$suite || exit; \
	done
	$(MAKE) -o lab-image selinux-test

selinux-test: lab-image
	$(AS_ROOT) $(LAB) guest trixie-selinux
	$(FULL_TEST) -exec $(CURDIR)/$(AS_ROOT) ./selinux

ha-test: lab-image ## the patch night on three control planes that kubeadm has made
	go -C test build -o ../dist/lab/member ./cmd/member
	$(LAB_TEST) -exec $(CURDIR)/$(AS_ROOT) ./ha

dist-test: lab-image dist ## what users are handed: packages, archives, signatures, the chart, go install and the manual's path
	$(FULL_TEST) ./deploy
	go -C hack build -o ../dist/lab/push ./push
	$(AS_ROOT) $(LAB) guest trixie
	$(FULL_TEST) -p 1 -exec $(CURDIR)/$(AS_ROOT) ./release ./manual
	$(FULL_TEST) -exec $(CURDIR)/$(AS_ROOT) ./api -run GoInstall

arm64-test: tools ## the probes' tests, built for arm64 and emulated
	GOARCH=arm64 go test -count=1 -exec '$(CURDIR)/$(LAB) run qemu-aarch64' ./pkg/health

APISERVER ?= latest
newest-test: ## the lab's tests on the newest API server, which is built from its Go module
	TAINTD_APISERVER=$(APISERVER) $(MAKE) lab-test

SEED ?= $(shell date +%s)
RUNS ?= 1000
STATES ?= $(RUNS)00
soak: ## the explorer and the fleet simulations at length, from a new seed; TRIAL picks one trial
	$(if $(TRIAL),,$(EXPLORE) -seed $(SEED) -depth 10 -states $(STATES) -racers 3 -long)
	$(SIMULATE) -seed $(SEED) -runs $(RUNS) -trial '$(TRIAL)'

FUZZTIME ?= 3m
# By default Go spends up to a minute shrinking each new input.
FUZZ = -fuzztime $(FUZZTIME) -fuzzminimizetime 1s
fuzz: ## every fuzz target, for FUZZTIME each
	go test ./internal/config -run ^$$ -fuzz FuzzParse $(FUZZ)
	go test ./internal/state -run ^$$ -fuzz FuzzDecode $(FUZZ)
	go test ./pkg/health -run ^$$ -fuzz FuzzMountTable $(FUZZ)
	go test ./pkg/health -run ^$$ -fuzz FuzzKernelRecord $(FUZZ)
	go test ./pkg/health -run ^$$ -fuzz FuzzMetricPage $(FUZZ)
	go test ./pkg/health -run ^$$ -fuzz FuzzCloudAnswer $(FUZZ)
	go test ./pkg/health -run ^$$ -fuzz FuzzSysfsAndFacts $(FUZZ)

# Tools.

demo: lab-image ## one node's maintenance, narrated, in a throwaway cluster
	go -C hack build -o ../dist/lab/demo ./demo
	$(AS_ROOT) dist/lab/demo

bench: lab-image ## the figures of docs/performance.md
	go -C hack build -o ../dist/lab/bench ./bench
	go test ./pkg/health -run ^$$ -bench KernelLog -benchtime 3x
	$(AS_ROOT) dist/lab/bench node
	$(AS_ROOT) dist/lab/bench release
	$(AS_ROOT) dist/lab/bench weight
	$(AS_ROOT) dist/lab/bench log
	$(AS_ROOT) $(LAB) guest trixie
	$(AS_ROOT) dist/lab/bench kernel
	$(AS_ROOT) dist/lab/bench memory
	$(AS_ROOT) dist/lab/bench cost
	$(AS_ROOT) dist/lab/bench drain
	$(AS_ROOT) dist/lab/bench flow
	$(MAKE) -o lab-image bench-fleet
	$(AS_ROOT) dist/lab/bench night
	$(AS_ROOT) dist/lab/bench waves
	$(AS_ROOT) dist/lab/bench commands

# The fleet's agents are linked into the benchmark. So the last release is measured by its own, which is the same in what it does.
bench-fleet: lab-image
	go -C hack build -o ../dist/lab/bench ./bench
	cd $$($(LAB) release) && ln -sfn $(CURDIR)/dist/lab dist/lab && go -C test build -o ../dist/bench ./cmd/bench && \
		$(CURDIR)/$(AS_ROOT) dist/bench fleet >dist/fleet.txt
	$(AS_ROOT) dist/lab/bench fleet

lab-image: tools
	@$(AS_ROOT) --why 'The lab makes namespaces, cgroups and loop mounts'
	$(AS_ROOT) $(LAB) image $(ARCH)

# The image's build has no network, so it needs every module in the cache.
modules:
	go mod download

image: modules $(LAB) ## dist/image.tar; with another ARCH, dist/image-ARCH.tar
	$(LAB) fetch image
	@$(AS_ROOT) --why 'buildah runs the build in a chroot'
	$(AS_ROOT) $(LAB) image $(ARCH)

INSTALL ?= dist/install.yaml
push: ## both architectures to IMAGE, the chart to CHART, and a manifest that installs that image; KEY signs them
	go -C hack build -o ../dist/lab/push ./push
	@dist/lab/push '$(IMAGE)' '$(CHART)' '$(INSTALL)' '$(KEY)'

dist: build $(LAB) ## archives for Linux and macOS, debs, rpms, SBOMs and a krew manifest, for amd64 and arm64, in dist/release
	build/dist.sh $$($(LAB) path nfpm) $$($(LAB) path syft)

manifests: $(LAB) ## regenerate deploy/daemonset.yaml and the other derived files
	build/manifests.sh $$($(LAB) path helm) deploy

tools: modules build $(LAB)
	go -C test build -o ../dist/lab/etcd ./cmd/etcd
	go -C test build -o ../dist/lab/guest ./cmd/guest
	$(LAB) fetch all

$(LAB):
	go -C test build -o ../$@ ./cmd/lab

clean:
	rm -rf dist
