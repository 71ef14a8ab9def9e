# Builds every tool into $(BUILD)/bin: one program per cmd/*.c over one archive of lib/, and pipelines/*.sh.
#
#   make            build; names the system packages that are missing
#   make demo       compile and simulate the bundled model
#   make test       run tests/suites/*.bats, or those in TESTS
#   make sanitize   the same under ASan and UBSan
#   make lint       all checks of the source; lint-tidy and the like run one
#   make fuzz       run each of FUZZERS for FUZZ_SECONDS
#   make bench      run tests/bench/*.sh, or those in BENCHES
#   make install, uninstall, dist, deb, format, clean
#
# demo, test, sanitize, lint, fuzz, bench and deb first install the system packages that they lack.

VERSION = 0.2.0
PREFIX = /usr/local
BUILD = build
CFLAGS = -O2 -g
JOBS := $(shell nproc)
TESTS = tests/suites
BENCHES = $(wildcard tests/bench/*.sh)
FUZZERS = $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS = 300

MSGPACK := $(shell pkg-config msgpack-c 2>/dev/null && echo msgpack-c || echo msgpack)
LIBRARIES = libprotobuf-c $(MSGPACK) jansson zlib yajl libxxhash libzip
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
SANITIZERS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
ALL_CFLAGS := -std=c11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Ilib -I$(BUILD)/gen -pthread $(WARNINGS) \
	$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null) $(CPPFLAGS) $(CFLAGS)
ALL_LDLIBS := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm -pthread $(LDLIBS)

LIBRARY_SOURCES = $(wildcard lib/*/*.c lib/*/*/*.c)
SOURCES = $(LIBRARY_SOURCES) $(wildcard cmd/*.c tests/*/*.c)
HEADERS = $(wildcard lib/*/*.h lib/*/*/*.h tests/*/*.h)
PAGES = $(wildcard man/*.[1-9])
GENERATED = $(patsubst formats/%.proto,$(BUILD)/gen/%.pb-c.c,$(wildcard formats/*.proto))
OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o)
PROGRAMS = $(patsubst cmd/%.c,$(BUILD)/bin/%,$(wildcard cmd/*.c))
SCRIPTS = $(patsubst pipelines/%.sh,$(BUILD)/bin/%,$(wildcard pipelines/*.sh))
TOOLS = $(notdir $(PROGRAMS) $(SCRIPTS))
TEST_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

PACKAGES = CC='$(CC)' pipelines/setup/packages.sh
export PATH := $(abspath $(BUILD))/bin:$(abspath $(BUILD))/tests/tools:$(PATH)
# A second make sees the packages that the first has just installed.
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# ---- Building

all: $(PROGRAMS) $(SCRIPTS) $(BUILD)/include/pim.mk

$(BUILD)/gen:
	@$(PACKAGES) name build
	@mkdir -p $@

$(BUILD)/gen/%.pb-c.c: formats/%.proto | $(BUILD)/gen
	protoc-c --c_out=$(@D) --proto_path=formats $<

# The built-in chips and devices, as initialisers of BuiltIn in lib/base/settings.h.
$(BUILD)/gen/%.inc: $(wildcard formats/*/*.json) | $(BUILD)/gen
	@for file in $(sort $(wildcard formats/$*/*.json)); do \
		echo "{\"$$(basename $$file .json)\","; sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $$file; echo '},'; \
	done >$@

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(CC) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/%.o: %.c | $(GENERATED) $(BUILD)/gen/chips.inc $(BUILD)/gen/devices.inc
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libpim.a: $(OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(PROGRAMS): $(BUILD)/bin/%: $(BUILD)/cmd/%.o $(BUILD)/libpim.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(SCRIPTS): $(BUILD)/bin/%: pipelines/%.sh
	install -D $< $@

$(BUILD)/include/pim.mk: pipelines/pim.mk
	install -Dm644 $< $@

$(TEST_PROGRAMS): %: %.o $(BUILD)/libpim.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(BUILD)/fuzzers/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/libpim.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

clean:
	rm -rf $(BUILD)

# ---- Running

DIGITS = pipelines/digits

demo:
	@$(PACKAGES) install build
	@$(MAKE) $(AGAIN) -s all
	onnx2spat $(DIGITS)/model.onnx | spatmerge | spat2pim | pimbuf | pimcoalesce | pimemit -o $(BUILD)/demo
	pimsim --device rram -i $(DIGITS)/images.npy --labels $(DIGITS)/labels.npy $(BUILD)/demo
	@printf '\nTo use the tools from here: PATH="$$PWD/$(BUILD)/bin:$$PATH"\n'

test:
	@$(PACKAGES) install build sweep test
	@$(MAKE) $(AGAIN) -s all $(TEST_PROGRAMS)
	@BUILD='$(abspath $(BUILD))' bats $(if $(filter 1,$(JOBS)),,--jobs $(JOBS) --no-parallelize-within-files) $(TESTS)

# A finding must not exit 1, as bad input does. SANITIZED tells a test that ulimit -v cannot work.
sanitize:
	@SANITIZED=1 ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1 \
		UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
		$(MAKE) $(AGAIN) test BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZERS)'

fuzz:
	@$(PACKAGES) install build sweep fuzz
	@$(MAKE) $(AGAIN) -s all $(TEST_PROGRAMS)
	@$(MAKE) $(AGAIN) -s -O $(FUZZERS:%=fuzz-%) BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'

fuzz-%: $(BUILD)/fuzzers/%
	@echo "== $*"
	tests/fuzz/run.sh $< $(FUZZ_SECONDS)

bench:
	@$(PACKAGES) install build sweep bench
	@$(MAKE) $(AGAIN) -s all $(TEST_PROGRAMS)
	@for bench in $(BENCHES); do echo "== $$bench"; BUILD='$(abspath $(BUILD))' bash $$bench || exit; done

# ---- Checking the source

LINTS = lint-format lint-includes lint-shell lint-python lint-man lint-warnings lint-tidy
PYTHON_FILES = $(shell find pipelines tests -name '*.py')

lint:
	@$(PACKAGES) install build test lint
	@$(MAKE) $(AGAIN) -s -k -O $(LINTS)

format:
	clang-format -i $(SOURCES) $(HEADERS)

lint-format:
	clang-format --dry-run --Werror $(SOURCES) $(HEADERS)

# A folder of lib/ includes only those before it.
FOLDERS = base stream tensor chip isa spat onnx pim tuning job memory rewrite plan tile lower route schedule \
	place search stages emit sim inspect command driver sweep

lint-includes:
	grep -rn '^#include "[a-z]*/' lib | awk -F'"' -v order='$(FOLDERS)' \
		'BEGIN { for (i = split(order, folders, " "); i; i--) rank[folders[i]] = i } \
		{ split($$1, file, "/"); split($$2, header, "/") } \
		!rank[file[2]] || rank[header[1]] > rank[file[2]] { print $$0 ": against the order of FOLDERS"; bad = 1 } \
		END { exit bad }'

lint-shell:
	shellcheck -x -P SCRIPTDIR .ci/run $(shell find pipelines tests -name '*.sh' -o -name '*.bash' -o -name '*.bats')

lint-python:
	ruff check --quiet --no-cache pipelines tests
	$(foreach file,$(filter pipelines/%,$(PYTHON_FILES)),mypy --cache-dir=$(BUILD)/mypy --no-error-summary \
		--disallow-untyped-defs --ignore-missing-imports $(file) &&) true

# Only references to our own pages are checked: a machine may have no others.
lint-man:
	cd man && mandoc -Tlint $(notdir $(PAGES)) </dev/null 2>&1 | \
		awk '!/outdated mandoc.db|not found: Xr/ || /Xr (pim|spat|onnx2spat)/ { print; bad = 1 } END { exit bad }'

lint-warnings:
	$(MAKE) $(AGAIN) BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror' $(SOURCES:%.c=$(BUILD)/strict/%.o)

lint-tidy: $(SOURCES:%.c=$(BUILD)/%.tidy)

# The object stands for the source and its headers.
$(BUILD)/%.tidy: $(BUILD)/%.o .clang-tidy
	clang-tidy --quiet $*.c -- $(ALL_CFLAGS) -fno-caret-diagnostics && touch $@

# ---- Shipping

# Each installed file, as SOURCE:PLACE under the prefix. Make finds pim.mk by itself in /usr/local and /usr.
EXECUTABLES = $(foreach tool,$(TOOLS),$(BUILD)/bin/$(tool):bin/$(tool))
DATA = pipelines/pim.mk:include/pim.mk \
	$(foreach page,$(PAGES),$(page):share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	$(foreach tool,$(TOOLS),pipelines/completion.bash:share/bash-completion/completions/$(tool)) \
	$(foreach file,README.md CHANGELOG.md,$(file):share/doc/pimutils/$(file)) \
	$(foreach file,$(wildcard formats/*/*.json $(DIGITS)/*.* pipelines/fables/*.* pipelines/study/*),$(file):share/pimutils/$(notdir $(patsubst %/,%,$(dir $(file))))/$(notdir $(file)))
PLACE = "$(DESTDIR)$(PREFIX)/$${file\#*:}"

install: all
	@for file in $(EXECUTABLES); do install -Dm755 $${file%:*} $(PLACE) || exit; done
	@for file in $(DATA); do install -Dm644 $${file%:*} $(PLACE) || exit; done
	@echo "Installed under $(DESTDIR)$(PREFIX)"

uninstall:
	@for file in $(EXECUTABLES) $(DATA); do rm -f $(PLACE) || exit; done
	@cd "$(DESTDIR)$(PREFIX)/share" && find pimutils doc/pimutils -type d -empty -delete

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/pimutils-$(VERSION).tar.gz --transform 's,^,pimutils-$(VERSION)/,S' --sort=name \
		--owner=0 --group=0 --numeric-owner --exclude=__pycache__ .ci .clang-format .clang-tidy .gitignore \
		Makefile README.md CHANGELOG.md cmd formats lib man pipelines tests

deb:
	@$(PACKAGES) install build deb
	@rm -rf $(BUILD)/deb
	@umask 022 && $(MAKE) $(AGAIN) -s install DESTDIR=$(BUILD)/deb PREFIX=/usr
	@umask 022 && pipelines/setup/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

-include $(wildcard $(SOURCES:%.c=$(BUILD)/%.d))

.PHONY: all clean demo test sanitize fuzz bench lint format $(LINTS) install uninstall dist deb
.SECONDARY:
.DELETE_ON_ERROR:
