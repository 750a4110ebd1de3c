# Every target sets up what it needs, without root. Downloads stay in .cache/.

SPARK_3 := 3.5.10
SPARK_4 := 4.3.0
OLDEST_SPARK_4 := 4.0.5
# The Spark that `jar`, `example`, `suite` and `pytest` use.
SPARK ?= $(SPARK_3)
# Spark/Java
MATRIX := $(addprefix $(SPARK_3)/,8.0.472 11.0.30 17.0.18) \
	$(foreach spark,$(OLDEST_SPARK_4) 4.1.4 4.2.1 $(SPARK_4),$(spark)/17.0.18 $(spark)/21.0.10)

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ARCH := $(shell uname -m)
# The processors that the jars get a library for. `dist` takes both.
ARCHS := $(ARCH)
RUST_TARGET := $(ARCH)-unknown-linux-gnu
GLIBC := 2.17

CACHE := $(CURDIR)/.cache
VENV := $(CACHE)/venv
PYTHON := $(VENV)/bin/python
# Named after what they are made from, so that a cache outlives checkouts and never goes stale.
checksum = $(firstword $(shell cat $(1) | cksum))
BUILD_TOOLS := $(VENV)/builds-$(call checksum,tools/build-requirements.txt)
TOOLS := $(VENV)/installed-$(call checksum,tools/requirements.txt)
UCX := $(CACHE)/ucx-$(call checksum,tools/bundle_ucx.py tools/ucx.conf)
MINI_YARN := $(CACHE)/yarn-$(call checksum,tests/harness/mini-yarn.xml)
LAKE_PLUGINS := $(CACHE)/lake-plugins-$(call checksum,tests/api/lake-plugins.xml)

JAR_3.5 := jvm-shim/target/spark3.5/firesteel-spark3.5_2.12-$(VERSION).jar
JAR_4 := jvm-shim/target/spark4/firesteel-spark4_2.13-$(VERSION).jar
LINE := $(if $(filter 3.%,$(SPARK)),3.5,4)
SPARK_DIR := $(CACHE)/spark-$(SPARK)

MVN := MAVEN_OPTS="-Xss8m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC $$MAVEN_OPTS" \
	mvn --batch-mode --quiet --file jvm-shim/pom.xml

export PATH := $(VENV)/bin:$(PATH)
export SPARK_HOME := $(SPARK_DIR)/pyspark
export SPARK_LOCAL_IP := 127.0.0.1
export PYSPARK_PYTHON := $(PYTHON)
export PYTHONPATH := $(SPARK_DIR)
export FIRESTEEL_UCX := $(UCX)
export FIRESTEEL_MINI_YARN := $(MINI_YARN)
export FIRESTEEL_LAKE_PLUGINS := $(LAKE_PLUGINS)
export FIRESTEEL_JAR := $(CURDIR)/$(JAR_$(LINE))

.PHONY: example dist jar jar-3.5 jar-4 native test cargo-test pytest suite soak matrix sanitize fuzz
.PHONY: wheel repository smoke bench ablation neon lint lint-rust lint-others format clean
.DELETE_ON_ERROR:
.NOTPARALLEL:

# The colours of two photographs, clustered by two executor JVMs that talk over UCX's shared memory.
COLOURS := 256
example: jar $(SPARK_DIR) $(CACHE)/data/pixels.npy
	$(SPARK_HOME)/bin/spark-submit --master 'local-cluster[2,1,2048]' --executor-memory 2g \
		--conf spark.cores.max=2 --conf spark.scheduler.minRegisteredResourcesRatio=1 \
		--conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2 \
		--driver-java-options -Dlog4j2.configurationFile=spark-examples/log4j2.properties \
		--conf spark.firesteel.exchange=ucx --conf spark.firesteel.ucx.transports=posix \
		--properties-file conf-templates/strict.conf --jars $(FIRESTEEL_JAR) \
		--class examples.CompareWithMllib $(FIRESTEEL_JAR:.jar=-examples.jar) $(CACHE)/data/pixels $(COLOURS)

## Build

DIST := dist

dist:
	rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
	$(MAKE) jar-3.5 jar-4 wheel repository ARCHS='x86_64 aarch64'
	cp $(JAR_3.5) $(JAR_4) $(DIST)/

# These two pack the jars as they are.
wheel: $(TOOLS)
	FIRESTEEL_JARS_ARE_BUILT=1 $(PYTHON) -m hatchling build --target wheel --directory '$(DIST)'

# For --packages. The generated POMs name no dependency.
repository:
	mkdir -p '$(DIST)'
	for jar in $(JAR_3.5) $(JAR_4); do \
		$(MVN) deploy:deploy-file -Durl="file:$$(realpath '$(DIST)')/maven" -Dfile=$(CURDIR)/$$jar \
			-DgroupId=firesteel -DartifactId=$$(basename $$jar -$(VERSION).jar) -Dversion=$(VERSION) \
			-Dpackaging=jar || exit; \
	done

jar: jar-$(LINE)

jar-3.5 jar-4: jar-%: native
	$(MVN) --activate-profiles spark$* package

# Zig links against an old glibc. The remapping keeps this machine's paths out of panic messages.
# Earlier libraries go first, or a jar would keep a stale one for a processor that is not in ARCHS.
native: $(BUILD_TOOLS) $(if $(filter x86_64,$(ARCHS)),$(UCX))
	rm -rf build/native jvm-shim/target/*/classes/firesteel/native
	for arch in $(ARCHS); do \
		target=$$arch-unknown-linux-gnu; \
		RUSTFLAGS="--remap-path-prefix=$${CARGO_HOME:-$$HOME/.cargo}=cargo \
			--remap-path-prefix=$$(rustc --print sysroot)=rust --remap-path-prefix=$(CURDIR)=." \
			cargo zigbuild --locked --release --package firesteel-jni --target $$target.$(GLIBC) \
			--target-dir target && \
		$(PYTHON) tools/stage_native.py target/$$target/release/libfiresteel.so \
			build/native/linux-$$arch $$(test $$arch != x86_64 || echo $(UCX)) || exit; \
	done

## Benchmark

WORKLOADS := $(addprefix $(CACHE)/data/,images.npy pixels.npy text.npz embeddings.npy tall.npy)
PEERS := $(VENV)/peers-$(call checksum,benchmarks/requirements.txt)

# Writes the tables of docs/performance.md. `make bench ARGS='whole_jobs other_steps'` runs only those.
# faiss brings an OpenBLAS that is five times slower on a processor that it does not know.
BLAS_KERNELS = $(shell grep -q avx512f /proc/cpuinfo && echo SkylakeX || echo Haswell)
bench: jar $(SPARK_DIR) $(PEERS) $(WORKLOADS) $(CACHE)/data/lake/_SUCCESS $(MINI_YARN)
	cargo build --release --package firesteel-benchmarks --example time_fit
	env -u OPENBLAS_L2_SIZE OPENBLAS_CORETYPE=$(BLAS_KERNELS) PYTHONPATH=$(SPARK_DIR):benchmarks:python:tests \
		$(PYTHON) benchmarks/bench.py $(CACHE)/data $(ARGS)

# Writes benchmarks/ablation.md. Its build has switches, so it is kept apart from the shipped one.
ablation: $(TOOLS) $(SPARK_DIR) $(WORKLOADS)
	cargo build --release --package firesteel-benchmarks --example time_fit --features ablation \
		--target-dir target/ablation
	$(PYTHON) benchmarks/ablation.py target/ablation/release/examples/time_fit $(CACHE)/data

## Test

# Downloads, Maven and the tests that wait for a fault each leave a core idle, so two makes run side
# by side. Each line of the input is the arguments of one.
SIDE_BY_SIDE := xargs --max-lines=1 --max-procs=2 $(MAKE) --no-print-directory

test: $(BUILD_TOOLS)
	printf '%s\n' 'jar-3.5 jar-4' \
		'lint-others $(CACHE)/spark-$(SPARK_4) lint-rust cargo-test' | $(SIDE_BY_SIDE)
	printf '%s\n' "pytest ARGS='tests/api $(ARGS)'" \
		"pytest ARGS='--ignore=tests/api $(ARGS)'" | $(SIDE_BY_SIDE)

cargo-test:
	cargo test --locked

# make pytest ARGS='tests/api/test_python.py -k stock'
pytest: $(TOOLS) $(SPARK_DIR) $(UCX)
	$(PYTHON) -m pytest $(ARGS)

# make suite SUITE=firesteel.ml.clustering.BadInputSuite ARGS='-z weight'
suite: $(SPARK_DIR)
	tools/run-suites -s $(SUITE) $(ARGS)

soak: jar-3.5 jar-4 $(addprefix $(CACHE)/spark-,$(SPARK_3) $(OLDEST_SPARK_4) $(SPARK_4))
soak: $(addprefix $(CACHE)/spark-tests-,3.5.7 4.0.1) $(MINI_YARN) $(LAKE_PLUGINS)
	$(PYTHON) -m pytest -m soak $(ARGS)

# Every minor of Spark on every Java that it supports, with two executors.
matrix: jar-3.5 jar-4
	for pair in $(MATRIX); do $(MAKE) smoke SPARK=$${pair%/*} JAVA=$${pair#*/} || exit; done

smoke: $(SPARK_DIR) $(CACHE)/java-$(JAVA)
	JAVA_HOME=$(CACHE)/java-$(JAVA) SUITE_EXECUTORS=2 tools/run-suites \
		$(addprefix -s firesteel.ml.clustering.,SmokeSuite ExecutorsSuite)

# The unsafe code under AddressSanitizer, which needs `rustup toolchain install nightly`. The
# unit tests cover the kernels and blocks; real ranks cover the UCX wrapper.
SANITIZED := RUSTFLAGS=-Zsanitizer=address CARGO_TARGET_DIR=target/sanitized cargo +nightly
sanitize: $(TOOLS) $(UCX)
	$(SANITIZED) test --target $(RUST_TARGET) --lib --tests
	$(SANITIZED) build --target $(RUST_TARGET) --example rank
	FIRESTEEL_RANK=target/sanitized/$(RUST_TARGET)/debug/examples/rank $(PYTHON) -m pytest \
		$(addprefix tests/comm/test_,collectives.py peer_failures.py strangers.py tls.py)

# Fuzzes the decoders of plans, answers and partitions' statistics. `make fuzz SANITIZER=address`
# needs nightly Rust: put RUSTUP_TOOLCHAIN=nightly before it.
FUZZ_SECONDS := 60
SANITIZER := none
fuzz: $(CACHE)/cargo-fuzz
	$(CACHE)/cargo-fuzz/bin/cargo-fuzz run --sanitizer $(SANITIZER) --codegen-units 16 messages -- \
		-max_total_time=$(FUZZ_SECONDS) -max_len=33 -malloc_limit_mb=256

# The NEON kernel's tests, under qemu-user. A static binary needs no AArch64 system libraries.
neon:
	rustup target add aarch64-unknown-linux-musl
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER=rust-lld \
		CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_RUNNER=qemu-aarch64 \
		cargo test --target aarch64-unknown-linux-musl --lib --tests \
		--package firesteel-numerics --package firesteel-nearest --package firesteel-kmeans \
		--package firesteel-scores --package firesteel-bisecting --package firesteel-mixture

lint: lint-rust lint-others

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-others: $(TOOLS) $(CACHE)/spark-$(SPARK_3)
	$(MVN) spotless:check
	ruff format --check
	ruff check
	PYTHONPATH=$(CACHE)/spark-$(SPARK_3) mypy

format: $(TOOLS)
	cargo fmt --all
	$(MVN) spotless:apply
	ruff format
	ruff check --fix

clean:
	rm -rf build dist target jvm-shim/target

## Set-up. A directory gets its name only once it is complete.

$(BUILD_TOOLS):
	test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --requirement tools/build-requirements.txt
	touch $@

$(TOOLS): | $(BUILD_TOOLS)
	$(PYTHON) -m pip install --quiet --requirement tools/requirements.txt
	touch $@

$(CACHE)/spark-%: | $(TOOLS)
	rm -rf $@.part
	$(PYTHON) -m pip install --quiet --no-compile --target $@.part pyspark==$*
	mv $@.part $@

$(CACHE)/java-%: | $(TOOLS)
	rm -rf $@.part
	$(PYTHON) tools/install_java.py $* $@.part
	mv $@.part $@

$(CACHE)/data/%.npy: | $(TOOLS) $(SPARK_DIR)
	$(PYTHON) benchmarks/workloads.py $(@D) $*

$(CACHE)/data/%.npz: | $(TOOLS) $(SPARK_DIR)
	$(PYTHON) benchmarks/workloads.py $(@D) $*

$(CACHE)/data/lake/_SUCCESS: | $(PEERS) $(SPARK_DIR)
	$(PYTHON) benchmarks/lake.py $(CACHE)/data

$(CACHE)/cargo-fuzz:
	rm -rf $@.part
	cargo install --locked --debug --root $@.part cargo-fuzz@0.13.1
	mv $@.part $@

# Spark's own suites, from the test jars of a release, with the libraries that they use.
$(CACHE)/spark-tests-%:
	rm -rf $@.part
	$(subst jvm-shim/pom.xml,tests/api/sparks-suites.xml,$(MVN)) dependency:copy-dependencies \
		$(if $(filter 3.%,$*),-Dscala=2.12 -Dpmml=1.4.8,-Dscala=2.13 -Dpmml=1.7.1) \
		-Dspark=$* -DoutputDirectory=$@.part
	mv $@.part $@

$(LAKE_PLUGINS):
	rm -rf $@.part
	$(subst jvm-shim/pom.xml,tests/api/lake-plugins.xml,$(MVN)) dependency:copy-dependencies \
		-DoutputDirectory=$@.part
	mv $@.part $@

# MiniYARNCluster runs on the Hadoop of Spark 3.5, whichever Spark is tested.
$(MINI_YARN): | $(CACHE)/spark-$(SPARK_3)
	rm -rf $@.part
	$(subst jvm-shim/pom.xml,tests/harness/mini-yarn.xml,$(MVN)) dependency:copy-dependencies \
		-DoutputDirectory=$@.part
	ln -s ../spark-$(SPARK_3)/pyspark/jars $@.part/spark
	mv $@.part $@

$(PEERS): | $(TOOLS)
	$(PYTHON) -m pip install --quiet --requirement benchmarks/requirements.txt
	touch $@

$(UCX): | $(BUILD_TOOLS)
	rm -rf $@.part
	$(PYTHON) tools/bundle_ucx.py $@.part
	mv $@.part $@
