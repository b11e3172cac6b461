# Builds and uploads the Nano's sketch with Debian's packages. See docs/firmware.md.
PORT ?= /dev/stochd-ranges
BUILD ?= ../build/firmware

HEX := $(BUILD)/arduino_tof.ino.hex
PACKAGES := arduino-builder arduino-core-avr avr-libc avrdude gcc-avr

.PHONY: all flash
all: $(HEX)

# Debian's core needs DECIMAL_DIG, which Debian's compiler does not define for C++.
$(HEX): $(wildcard arduino_tof/*) Makefile
	@command -v arduino-builder avr-g++ >/dev/null && test -d /usr/share/arduino/hardware/arduino/avr || \
		{ echo "The AVR tools are missing. Run: sudo apt install $(PACKAGES)" >&2; exit 1; }
	@mkdir -p "$(BUILD)"
	arduino-builder -compile -fqbn arduino:avr:nano:cpu=atmega328 -tools /usr/bin \
		-hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder \
		-prefs 'compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__' \
		-build-path "$$(realpath "$(BUILD)")" arduino_tof/arduino_tof.ino

flash: $(HEX)
	@./flash "$(PORT)" "$(HEX)"
