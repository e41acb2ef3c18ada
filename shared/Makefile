# `sam build` runs this to make the layer: the library, its dependencies, and their .pyc files.
# Lambda's code is read-only, so a module shipped without one is compiled on every cold start.

# SAM does not tell a makefile the architecture, so it is read from the template.
NAMED := $(sort $(shell sed -n 's/\#.*//; /Architecture/p' template.yaml | grep -oE 'arm64|x86_64'))
ARCH := $(subst arm64,aarch64,$(NAMED))
PYTHON313 ?= python3.13
TARGET := $(ARTIFACTS_DIR)/python

build-Library:
	$(if $(word 2,$(NAMED)),$(error template.yaml names both arm64 and x86_64. Change every one))
	"$(PYTHON313)" -m pip install --quiet --no-compile --no-deps --only-binary :all: \
		--platform manylinux2014_$(ARCH) --platform manylinux_2_28_$(ARCH) \
		--target "$(TARGET)" -r shared/requirements.txt
	cp -R shared/erelong "$(TARGET)"
	cd "$(TARGET)" && rm -rf bin erelong/_project erelong/cli erelong/dashboard erelong/dev \
		erelong/deploy erelong/local erelong/scaffold erelong/testing
	"$(PYTHON313)" -m compileall -q -f -j 0 --invalidation-mode unchecked-hash \
		-s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"
