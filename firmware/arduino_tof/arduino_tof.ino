// Relays six VL53L0X range sensors to stochd, one frame every 20 ms. docs/firmware.md describes the frame.
//
// The watchdog stays off, since the Nano's old bootloader would reset for ever. Instead no wait is unbounded.

#include <Wire.h>
#include <util/crc16.h>

#include "sensor.h"

constexpr uint8_t VERSION = 1;  // raise it whenever the frame changes
constexpr uint32_t BAUD = 115200;
constexpr uint16_t FRAME_MS = 20;
constexpr uint32_t I2C_HZ = 400000;
constexpr uint32_t I2C_TIMEOUT_US = 2000;

// Each has its XSHUT pin and its I2C address.
Sensor sensors[] = {
    {2, 0x30},  // front
    {3, 0x31},  // front left
    {4, 0x32},  // back left
    {5, 0x33},  // back
    {6, 0x34},  // back right
    {7, 0x35},  // front right
};

uint16_t frame_ms;
uint8_t sequence;

// A frame fits the transmit buffer and leaves it within 2.2 ms, so this never blocks.
void sendFrame() {
  uint16_t crc = 0xFFFF;
  auto put = [&crc](uint8_t value) {
    Serial.write(value);
    crc = _crc_xmodem_update(crc, value);
  };
  Serial.write(0xA5);
  Serial.write(0x5A);
  put(VERSION);
  put(sequence++);
  for (Sensor &sensor : sensors) {
    const Reading reading = sensor.take();
    put(lowByte(reading.range_mm));
    put(highByte(reading.range_mm));
    put(reading.status);
  }
  put(0);  // flags, reserved
  Serial.write(lowByte(crc));
  Serial.write(highByte(crc));
}

void setup() {
  // Sensors keep their addresses when only the Nano is reset, so every start begins by resetting them.
  for (Sensor &sensor : sensors) sensor.shutDown();
  Serial.begin(BAUD);
  Wire.begin();
  Wire.setClock(I2C_HZ);
  Wire.setWireTimeout(I2C_TIMEOUT_US, true);
}

void loop() {
  for (Sensor &sensor : sensors) {
    sensor.advance();
    if (elapsedMs(frame_ms) >= FRAME_MS) {
      frame_ms += FRAME_MS;
      sendFrame();
    }
  }
}
