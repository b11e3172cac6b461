// One VL53L0X on a shared bus. It starts, ranges and restarts in short steps, so it never holds up the others.
#pragma once

#include <Arduino.h>

// The values of the daemon's RangeStatus.
enum Status : uint8_t { OK, UNCHANGED, NO_TARGET, UNUSABLE, MISSING };

struct Reading {
  uint16_t range_mm;
  Status status;
};

inline uint16_t elapsedMs(uint16_t since_ms) { return uint16_t(millis()) - since_ms; }

class Sensor {
 public:
  Sensor(uint8_t xshut_pin, uint8_t address) : xshut_pin_(xshut_pin), address_(address) {}

  // Holds the sensor in reset, which also frees the bus if it was jamming it. advance() starts it again.
  void shutDown();
  // Does the next step: three register accesses at most.
  void advance();
  // The newest reading. Each measurement is given once, and is UNCHANGED from then on.
  Reading take();

 private:
  enum State : uint8_t { OFF, BOOTING, SETTING_UP, RANGING };
  enum Outcome : uint8_t { DONE, WAITING, FAILED };

  void enter(State state);
  void wake();
  void takeAddress();
  void setUp();
  Outcome runStep();
  void keepReferenceSpads();
  void poll();
  bool read(uint8_t reg, uint8_t *data, uint8_t count = 1);
  bool write(uint8_t reg, uint8_t value);

  static bool one_is_booting_;  // all wake at the same address, so they take turns

  const uint8_t xshut_pin_;
  const uint8_t address_;
  State state_ = OFF;
  uint16_t progress_ms_ = 0;  // when the state, the step or the measurement last changed
  uint8_t step_ = 0;
  uint8_t stop_value_ = 0;
  uint8_t spad_info_ = 0;
  uint8_t spad_map_[6] = {};
  bool seen_busy_ = false;
  Reading reading_ = {0, MISSING};
};
