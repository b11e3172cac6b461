#include "sensor.h"

#include <Wire.h>

#include "setup_steps.h"

namespace {

constexpr uint8_t BOOT_ADDRESS = 0x29;
constexpr uint8_t STRAY_ADDRESS = 0x3F;

constexpr uint16_t OFF_MS = 100;
constexpr uint16_t BOOT_MS = 10;
constexpr uint16_t STEP_TIMEOUT_MS = 500;
constexpr uint16_t STALL_MS = 100;  // five measurements

constexpr uint8_t RESULT_BYTES = 12;
constexpr uint16_t OUT_OF_RANGE_MM = 8190;

bool writeTo(uint8_t address, uint8_t reg, const uint8_t *data, uint8_t count = 1) {
  Wire.beginTransmission(address);
  Wire.write(reg);
  Wire.write(data, count);
  return Wire.endTransmission() == 0;
}

Reading decode(const uint8_t *result) {
  const uint8_t code = result[0] >> 3 & 0x0F;
  const uint16_t range_mm = word(result[10], result[11]);
  // 4 is a weak signal, 6 and 9 are phase failures, and 11 alone is a complete measurement.
  if (code == 4 || code == 6 || code == 9 || range_mm >= OUT_OF_RANGE_MM) return {range_mm, NO_TARGET};
  return {range_mm, code == 11 ? OK : UNUSABLE};
}

}  // namespace

bool Sensor::one_is_booting_ = false;

void Sensor::shutDown() {
  // XSHUT tolerates only 3.6 V, so the pin is either low or an input, and the sensor's board pulls it up.
  digitalWrite(xshut_pin_, LOW);
  pinMode(xshut_pin_, OUTPUT);
  reading_ = {0, MISSING};
  enter(OFF);
}

void Sensor::advance() {
  const uint16_t idle_ms = elapsedMs(progress_ms_);
  switch (state_) {
    case OFF:
      if (idle_ms >= OFF_MS && !one_is_booting_) wake();
      break;
    case BOOTING:
      if (idle_ms >= BOOT_MS) takeAddress();
      break;
    case SETTING_UP:
      idle_ms < STEP_TIMEOUT_MS ? setUp() : shutDown();
      break;
    case RANGING:
      idle_ms < STALL_MS ? poll() : shutDown();
      break;
  }
}

Reading Sensor::take() {
  const Reading reading = reading_;
  if (reading.status != MISSING) reading_.status = UNCHANGED;
  return reading;
}

void Sensor::enter(State state) {
  state_ = state;
  progress_ms_ = millis();
}

void Sensor::wake() {
  // A sensor that lost power for a moment, or has no XSHUT wire, is at the boot address too. Left there, it
  // would take this one's address as well, and their ranges would mix. Usually nobody answers.
  writeTo(BOOT_ADDRESS, REG_ADDRESS, &STRAY_ADDRESS);
  pinMode(xshut_pin_, INPUT);
  one_is_booting_ = true;
  enter(BOOTING);
}

void Sensor::takeAddress() {
  one_is_booting_ = false;
  step_ = 0;
  seen_busy_ = false;
  writeTo(BOOT_ADDRESS, REG_ADDRESS, &address_) ? enter(SETTING_UP) : shutDown();
}

void Sensor::setUp() {
  const Outcome outcome = runStep();
  if (outcome == FAILED) shutDown();
  if (outcome == DONE) enter(++step_ < SETUP_STEP_COUNT ? SETTING_UP : RANGING);
}

Sensor::Outcome Sensor::runStep() {
  Step step;
  memcpy_P(&step, &SETUP_STEPS[step_], sizeof step);
  const uint8_t both[] = {highByte(step.value), lowByte(step.value)};
  const uint8_t value = both[1];
  uint8_t found = 0;
  bool ok = false;
  switch (step.op) {
    case WRITE: ok = write(step.reg, value); break;
    case WRITE_WORD: ok = writeTo(address_, step.reg, both, sizeof both); break;
    case SET_BITS: ok = read(step.reg, &found) && write(step.reg, found | value); break;
    case CLEAR_BITS: ok = read(step.reg, &found) && write(step.reg, found & ~value); break;
    case EXPECT: ok = read(step.reg, &found) && found == value; break;
    case AWAIT_BITS:
      ok = read(step.reg, &found);
      if (ok && !(found & value)) return WAITING;
      break;
    case READ_STOP_VALUE: ok = read(step.reg, &stop_value_); break;
    case WRITE_STOP_VALUE: ok = write(step.reg, stop_value_); break;
    case READ_SPAD_INFO: ok = read(step.reg, &spad_info_); break;
    case READ_SPAD_MAP: ok = read(step.reg, spad_map_, sizeof spad_map_); break;
    case WRITE_SPAD_MAP:
      keepReferenceSpads();
      ok = writeTo(address_, step.reg, spad_map_, sizeof spad_map_);
      break;
  }
  return ok ? DONE : FAILED;
}

// Of the good reference SPADs, keeps as many as the factory chose. Those with an aperture start at bit 12.
void Sensor::keepReferenceSpads() {
  const uint8_t first = spad_info_ & 0x80 ? 12 : 0;
  uint8_t wanted = spad_info_ & 0x7F;
  for (uint8_t spad = 0; spad < 8 * sizeof spad_map_; spad++) {
    uint8_t &bits = spad_map_[spad / 8];
    if (spad < first || wanted == 0) {
      bitClear(bits, spad % 8);
    } else if (bitRead(bits, spad % 8)) {
      wanted--;
    }
  }
}

// A failed transfer loses one measurement at most. If it keeps failing, the sensor stalls and is restarted.
void Sensor::poll() {
  uint8_t interrupt;
  if (!read(REG_INTERRUPT, &interrupt)) return;
  if (!(interrupt & READY_BITS)) {
    seen_busy_ = true;
    return;
  }
  // A sensor that is always ready is repeating one result, so a result counts only after a busy spell.
  uint8_t result[RESULT_BYTES];
  const bool fresh = seen_busy_ && read(REG_RESULT, result, sizeof result);
  seen_busy_ = false;
  // One that vanishes in mid-read yields 0xFF bytes, so it must also acknowledge this write.
  if (write(REG_CLEAR_INTERRUPT, 0x01) && fresh) {
    reading_ = decode(result);
    enter(RANGING);
  }
}

bool Sensor::read(uint8_t reg, uint8_t *data, uint8_t count) {
  if (!writeTo(address_, reg, nullptr, 0) || Wire.requestFrom(address_, count) != count) return false;
  while (count--) *data++ = Wire.read();
  return true;
}

bool Sensor::write(uint8_t reg, uint8_t value) { return writeTo(address_, reg, &value); }
