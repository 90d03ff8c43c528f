ARCH ?= $(shell go env GOARCH)

# One set of flags everywhere, so that every step shares Go's build cache.
export CGO_ENABLED = 0
export GOFLAGS = -trimpath -buildvcs=false

LAB = dist/lab/lab
AS_ROOT = build/as-root.sh

.PHONY: build quick test early-guest unit simulations simulation-test night-test explorer-test deploy-test gate-test mutants lab-test vm-test vm-short-test selinux-test release-test ha-test newest-test lab-image lint demo modules image push bench soak fuzz dist manifests tools clean $(LAB)

build: ## dist/taintd
	build/compile.sh dist/taintd

quick: ## the tests that need no root and no tools, with two seeds of each simulation and a short exploration
	go vet ./...
	go test -shuffle on ./...

# The lab's tests mostly wait, so what only computes takes the idle time meanwhile. It may stand
# still for minutes, so a test that waits by the real clock has no place there.
test: tools ## all tests; without root, the lab's are skipped by name
	nice -n 19 $(MAKE) -o tools early-guest simulations explorer-test deploy-test >dist/lab/idle.log 2>&1 & \
	$(MAKE) -o tools lab-test; lab=$$?; \
	wait $$!; idle=$$?; cat dist/lab/idle.log; [ $$lab = 0 ] && [ $$idle = 0 ]
	$(MAKE) -o tools unit gate-test
	$(MAKE) vm-short-test

# A job in the background cannot ask for a password. Without root, vm-test builds the guest later.
early-guest: tools
	if [ "$$(id -u)" = 0 ]; then $(LAB) guest trixie; fi

# The race detector needs a C compiler. The benchmark runs once, to show that it still works.
RACE = $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test)
unit:
	$(RACE) -shuffle on -skip '$(SIMULATIONS)|$(EXPLORATIONS)' ./...
	go test ./pkg/health -run ^$$ -bench . -benchtime 1x

# The first line only builds, so that unit need not.
SIMULATIONS = TestSimulation$$|TestPatchNight$$|TestRollout$$
simulations:
	$(RACE) -run ^$$ ./...
	$(RACE) ./internal/agent -count=1 -timeout 30m -run '$(SIMULATIONS)'
	$(MAKE) -j2 simulation-test night-test

# Virtual time passes faster on one thread, so these run side by side.
SIMULATE = go test ./internal/agent -count=1 -timeout 30m -cpu 1 -v
simulation-test:
	$(SIMULATE) -run TestSimulation$$ -runs 20
	$(SIMULATE) -run TestRollout$$ -runs 10
night-test:
	$(SIMULATE) -run TestPatchNight$$ -runs 20

# unit leaves these out, since the race detector would make them too slow. The model's timelines do run under it.
EXPLORATIONS = TestEverySequenceOfEvents|TestEveryInterleavingOfCalls
EXPLORE = go test ./internal/explorer -count=1 -timeout 0 -v
explorer-test: ## every pair of events from every stage, and every interleaving of three nodes' calls
	$(EXPLORE) -whole -states 400 -racers 3

deploy-test: tools
	go -C test test -count=1 -timeout 30m ./tools ./deploy ./mutants

gate-test: tools
	go -C test test -count=1 ./gates

mutants: ## every mutant; make test tries one for each trial
	go -C test test -count=1 -timeout 60m ./mutants -all

# Each package has a cluster of its own, so they run side by side.
LAB_PACKAGES = ./nodes ./api
LAB_TEST = go -C test test -count=1 -shuffle on -p 2 -parallel 8 -timeout 30m -v $(TESTFLAGS)
lab-test: tools
	@if $(AS_ROOT) --why 'The lab tests make namespaces, cgroups and loop mounts'; then \
		$(AS_ROOT) $(LAB) image $(ARCH) && $(LAB_TEST) -exec $(CURDIR)/$(AS_ROOT) $(LAB_PACKAGES); \
	else \
		$(LAB_TEST) $(LAB_PACKAGES); \
	fi

# Debian 13 has Linux 6.12, and Debian 12 has 6.1.
DEBIAN ?= trixie bookworm
VM_TAGS = full
vm-test: tools ## every test in the virtual machine, on each Debian; and one under enforcing SELinux
	@if $(AS_ROOT) --why 'The virtual machine is built in a chroot, and runs in the lab'; then \
		$(AS_ROOT) $(LAB) image $(ARCH) && for suite in $(DEBIAN); do \
			$(AS_ROOT) $(LAB) guest $$suite && $(VM_TEST) -exec $(CURDIR)/$(AS_ROOT) ./vm -debian $$suite || exit; \
		done $(if $(VM_TAGS),&& $(MAKE) -o tools selinux-test); \
	else \
		$(VM_TEST) ./vm; \
	fi

VM_TEST = go -C test test -count=1 -shuffle on -timeout 60m -v -tags '$(VM_TAGS)' $(TESTFLAGS)
vm-short-test: ## those that make test runs
	$(MAKE) vm-test DEBIAN=trixie VM_TAGS=

selinux-test: lab-image
	$(AS_ROOT) $(LAB) guest trixie-selinux
	$(VM_TEST) -exec $(CURDIR)/$(AS_ROOT) ./selinux

release-test: lab-image dist ## the deb and the pushed chart, installed in the virtual machine
	go -C test build -o ../dist/lab/push ./cmd/push
	$(AS_ROOT) $(LAB) guest trixie
	$(VM_TEST) -exec $(CURDIR)/$(AS_ROOT) ./release

ha-test: lab-image ## the patch night on three control planes that kubeadm has made
	go -C test build -o ../dist/lab/member ./cmd/member
	$(LAB_TEST) -exec $(CURDIR)/$(AS_ROOT) ./ha

APISERVER ?= latest
newest-test: ## the lab's tests on the newest API server, which is built from its Go module
	TAINTD_APISERVER=$(APISERVER) $(MAKE) lab-test

lint: $(LAB) ## go vet and golangci-lint, on both modules
	go vet ./... && go -C test vet -tags full ./...
	lint=$$($(LAB) path golangci-lint) && $$lint run && cd test && $$lint run

demo: lab-image ## one node's maintenance, narrated, in a throwaway cluster
	go -C test build -o ../dist/lab/demo ./cmd/demo
	$(AS_ROOT) dist/lab/demo

bench: lab-image ## the figures of docs/performance.md
	go -C test build -o ../dist/lab/bench ./cmd/bench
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
	$(AS_ROOT) dist/lab/bench fleet
	$(AS_ROOT) dist/lab/bench night
	$(AS_ROOT) dist/lab/bench waves
	$(AS_ROOT) dist/lab/bench commands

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
push: ## both architectures to IMAGE, the chart to CHART, and a manifest that installs that image
	go -C test build -o ../dist/lab/push ./cmd/push
	@dist/lab/push '$(IMAGE)' '$(CHART)' '$(INSTALL)'

SEED ?= $(shell date +%s)
RUNS ?= 1000
STATES ?= $(RUNS)00
soak: ## the explorer and the fleet simulations at length, from a new seed; TRIAL picks one trial
	$(if $(TRIAL),,$(EXPLORE) -seed $(SEED) -depth 10 -states $(STATES) -racers 3 -long)
	go test ./internal/agent -run '$(SIMULATIONS)' -count=1 -timeout 0 -v -seed $(SEED) -runs $(RUNS) -trial '$(TRIAL)'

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

dist: build $(LAB) ## archives for Linux and macOS, debs and rpms, for amd64 and arm64, in dist/release
	build/dist.sh $$($(LAB) path nfpm)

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
