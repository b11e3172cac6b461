// What takes a VL53L0X from reset to continuous ranging, as a table that sensor.cpp runs a step at a time.
// ST publishes no register map: the order is that of ST's API. Register 0xFF selects the page.
#pragma once

#include <Arduino.h>

constexpr uint8_t REG_CLEAR_INTERRUPT = 0x0B;
constexpr uint8_t REG_INTERRUPT = 0x13;
constexpr uint8_t REG_RESULT = 0x14;
constexpr uint8_t REG_ADDRESS = 0x8A;
constexpr uint8_t READY_BITS = 0x07;

enum Op : uint8_t {
  WRITE,  // first, so that a step with no op is a write
  WRITE_WORD,
  SET_BITS,
  CLEAR_BITS,
  EXPECT,
  AWAIT_BITS,
  READ_STOP_VALUE,
  WRITE_STOP_VALUE,
  READ_SPAD_INFO,
  READ_SPAD_MAP,
  WRITE_SPAD_MAP,
};

struct Step {
  uint8_t reg;
  uint16_t value;
  Op op;
};

const Step SETUP_STEPS[] PROGMEM = {
    // The model's id, and 2.8 V I/O.
    {0xC0, 0xEE, EXPECT}, {0x89, 0x01, SET_BITS}, {0x88, 0x00},
    // Fetch the value that ranging will ask for.
    {0x80, 0x01}, {0xFF, 0x01}, {0x00, 0x00}, {0x91, 0, READ_STOP_VALUE}, {0x00, 0x01}, {0xFF, 0x00}, {0x80, 0x00},
    // Check the signal only in the final range, against 0.25 Mcps.
    {0x60, 0x12, SET_BITS}, {0x44, 0x0020, WRITE_WORD}, {0x01, 0xFF},
    // Ask for the factory's choice of reference SPADs.
    {0x80, 0x01}, {0xFF, 0x01}, {0x00, 0x00}, {0xFF, 0x06}, {0x83, 0x04, SET_BITS},
    {0xFF, 0x07}, {0x81, 0x01}, {0x80, 0x01}, {0x94, 0x6B}, {0x83, 0x00},
    {0x83, 0xFF, AWAIT_BITS}, {0x83, 0x01}, {0x92, 0, READ_SPAD_INFO},
    {0x81, 0x00}, {0xFF, 0x06}, {0x83, 0x04, CLEAR_BITS}, {0xFF, 0x01}, {0x00, 0x01}, {0xFF, 0x00}, {0x80, 0x00},
    // Enable them.
    {0xB0, 0, READ_SPAD_MAP}, {0xFF, 0x01}, {0x4F, 0x00}, {0x4E, 0x2C}, {0xFF, 0x00}, {0xB6, 0xB4},
    {0xB0, 0, WRITE_SPAD_MAP},
#include "st_tuning.h"
    // Flag each new sample.
    {0x0A, 0x04}, {0x84, 0x10, CLEAR_BITS}, {REG_CLEAR_INTERRUPT, 0x01},
    // The default time budget, for calibration.
    {0x01, 0xE8}, {0x71, 0x0290, WRITE_WORD},
    // Calibrate the voltage, then the phase.
    {0x01, 0x01}, {0x00, 0x41}, {REG_INTERRUPT, READY_BITS, AWAIT_BITS}, {REG_CLEAR_INTERRUPT, 0x01}, {0x00, 0x00},
    {0x01, 0x02}, {0x00, 0x01}, {REG_INTERRUPT, READY_BITS, AWAIT_BITS}, {REG_CLEAR_INTERRUPT, 0x01}, {0x00, 0x00},
    // A budget of 20 ms.
    {0x01, 0xE8}, {0x71, 0x00D5, WRITE_WORD},
    // Range back to back.
    {0x80, 0x01}, {0xFF, 0x01}, {0x00, 0x00}, {0x91, 0, WRITE_STOP_VALUE}, {0x00, 0x01}, {0xFF, 0x00}, {0x80, 0x00},
    {0x00, 0x02},
};

constexpr uint8_t SETUP_STEP_COUNT = sizeof SETUP_STEPS / sizeof SETUP_STEPS[0];
