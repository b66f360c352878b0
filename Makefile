# `make demo` and `make test` need only Python 3.11+. Every target installs what it needs.
PYTHON ?= python3
BIN := .venv/bin
LAYERS := decoding storage transforms pipelines

# No library may look for a cloud's metadata server.
export AWS_EC2_METADATA_DISABLED := true
export NO_GCE_CHECK := true

.PHONY: demo test lint test-lowest test-asan test-cluster bench bench-s3 accuracy model flex-metadata

.venv/ready: pyproject.toml setup.py constraints.txt $(wildcard decoding/native/*.c)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[test]'
	touch $@

demo: .venv/ready
	$(BIN)/utf8-beam run --config configs/local.yaml
	$(BIN)/python samples/show.py build/demo

test: .venv/ready
	$(BIN)/pytest

# The same tests on the lowest version that pyproject.toml allows of each dependency.
test-lowest:
	$(PYTHON) -m venv build/lowest-venv
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml > build/lowest.txt
	rm -rf build/lib.* && build/lowest-venv/bin/pip install --quiet --disable-pip-version-check -r build/lowest.txt '.[test]'
	build/lowest-venv/bin/pytest

# mypy cannot follow setup.py's package_dir, so it is shown the same layout in links.
lint: .venv/ready
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt ruff mypy types-PyYAML \
	  babel chardet faker stopwordsiso
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typecheck/utf8_beam
	for layer in $(LAYERS); do ln -sfn ../../../$$layer build/typecheck/utf8_beam/$$layer; done
	$(BIN)/mypy -p utf8_beam
	$(BIN)/mypy benchmarks model samples/show.py

# The extension's tests again, on a build that AddressSanitizer watches. It has the masks of processors without SSE2.
test-asan: .venv/ready
	rm -rf build/asan && mkdir -p build/asan/utf8_beam && cp -r $(LAYERS) build/asan/utf8_beam
	find build/asan -name '*.so' -delete
	$(CC) -shared -fPIC -g -O1 -Wall -Werror -fsanitize=address,undefined -fno-sanitize-recover=all -U__SSE2__ \
	  -I"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
	  decoding/native/_scan.c -o build/asan/utf8_beam/decoding/native/_scan.so
	PYTHONPATH=build/asan PYTHONMALLOC=malloc ARROW_DEFAULT_MEMORY_POOL=system ASAN_OPTIONS=detect_leaks=0 \
	  LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	  $(BIN)/python -c 'import sys, pytest; from utf8_beam.decoding.native import _scan; \
	    assert "asan" in _scan.__file__; sys.exit(pytest.main(sys.argv[1:]))' \
	  $(addprefix tests/decoding/,test_properties.py test_table_properties.py test_cases.py test_model.py)

# The oldest Beam that we support, which is the newest whose Flink runner is published.
CLUSTER_BEAM := 2.77.0
CLUSTER := build/cluster

$(CLUSTER)/venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(CLUSTER)/venv
	$(CLUSTER)/venv/bin/pip install --quiet --disable-pip-version-check \
	  'apache-beam==$(CLUSTER_BEAM)' '.[aws,gcp,yaml,test]' 'moto[server]==5.2.*'
	touch $@

# Beam starts its job server with `java -jar`, so this jar holds only a manifest that lists the others.
$(CLUSTER)/flink/job-server.jar: tests/cluster/pom.xml
	rm -rf $(@D) && mvn --batch-mode --quiet --file $< -Dbeam.version=$(CLUSTER_BEAM) \
	  dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$(@D)/lib"
	cd $(@D) && { echo 'Class-Path: '; ls lib/*.jar | sed 's/^/  /'; } > manifest.txt && jar --create \
	  --file $(@F) --manifest manifest.txt --main-class org.apache.beam.runners.flink.FlinkJobServerDriver

$(CLUSTER)/fake-gcs-server:
	GOBIN="$(CURDIR)/$(CLUSTER)" go install github.com/fsouza/fake-gcs-server@v1.56.1

$(CLUSTER)/prism:
	GOBIN="$(CURDIR)/$(CLUSTER)" go install github.com/apache/beam/sdks/v2/go/cmd/prism@v$(CLUSTER_BEAM)

# This package holds the jars of Flink's own distribution.
$(CLUSTER)/flink-dist/ready: | $(CLUSTER)/venv/ready
	rm -rf $(@D) && $(CLUSTER)/venv/bin/pip install --quiet --disable-pip-version-check --no-deps --target $(@D) \
	  apache-flink-libraries==1.20.3
	touch $@

# The package is installed, not linked, so workers have nothing else.
.PHONY: cluster-package
cluster-package: $(CLUSTER)/venv/ready
	rm -rf build/lib.* && $(CLUSTER)/venv/bin/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps .

# Needs Linux, Java 17, Maven and Go. The cases run again, on the pyarrow that this Beam installs.
test-cluster: cluster-package $(addprefix $(CLUSTER)/,flink/job-server.jar flink-dist/ready fake-gcs-server prism)
	$(CLUSTER)/venv/bin/python tests/cluster/isolated.py tests/cluster \
	  tests/decoding/test_cases.py tests/decoding/test_tables.py

bench-s3: cluster-package
	$(CLUSTER)/venv/bin/python tests/cluster/isolated.py --capture=no tests/cluster/bench_s3.py

flex-metadata: .venv/ready
	$(BIN)/python configs/flex-template/launch.py --metadata > configs/flex-template/metadata.json

# A plain install, as users have it: with its bytecode, and without the tests' pandas, which Beam would load.
bench:
	$(PYTHON) -m venv build/bench-venv
	rm -rf build/lib.* && build/bench-venv/bin/pip install --quiet --disable-pip-version-check -c constraints.txt . duckdb polars wordfreq
	build/bench-venv/bin/python -m benchmarks.speed $(ARGS)

accuracy: .venv/ready
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt babel chardet chardetng-py django faker
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

# Needs Debian 12 with tesseract-ocr installed, whose tools unpack the word lists.
model: .venv/ready
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt babel stopwordsiso
	$(BIN)/python -m model.code_tables
	$(BIN)/python -m model.build
